//! Parses the formula of `fuse!`, a Rust expression, into a list of steps. The only ops that it knows by name are those
//! behind the operators.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{BinOp, Block, Expr, ExprIf, ExprMethodCall, Pat, Result, Stmt, UnOp, parse::Parser};

use super::{Site, peel, reject};

const ADVICE: &str = "compute it first, or inside `{ }`";

/// An index into the inputs or into the steps.
#[derive(Clone, Copy)]
pub enum Value {
    Input(usize),
    Step(usize),
}

/// A tensor or a number from outside the formula.
pub struct Input {
    pub expr: Expr,
    /// The text of the expression, if it is a place such as `x` or `self.w`. Repeated uses are matched by this text.
    place: Option<String>,
    /// Its latest value, if it is assigned to.
    pub assigned: Option<Value>,
}

pub enum Step {
    /// The name has the span of the method or operator.
    Apply(Ident, Vec<Value>),
    Assign {
        target: usize,
        value: Value,
        site: Site,
    },
}

#[derive(Default)]
pub struct Formula {
    pub inputs: Vec<Input>,
    pub steps: Vec<Step>,
    /// `None` if the formula has assignments instead.
    pub result: Option<(Value, Site)>,
    /// A final `sum` or `mean`.
    pub reduction: Option<Ident>,
    /// What `let` has bound, innermost last.
    scope: Vec<(Ident, Value)>,
}

impl Formula {
    pub fn parse(input: TokenStream) -> Result<Self> {
        let mut statements = Block::parse_within.parse2(input.clone())?;
        if let [Stmt::Expr(only, None)] = &statements[..]
            && let Expr::Block(block) = peel(only)
        {
            statements = block.block.stmts.clone();
        }
        let mut formula = Self::default();
        for (position, statement) in statements.iter().enumerate() {
            match statement {
                Stmt::Expr(expr, _) if formula.assignment(peel(expr))? => {}
                Stmt::Expr(expr, None) if position + 1 == statements.len() => formula.finish(expr)?,
                _ => formula.binding(statement)?,
            }
        }
        match (formula.result, formula.inputs.iter().any(|input| input.assigned.is_some())) {
            (None, false) => reject(input, "expected a formula, as in `fuse!(x * x.sigmoid())`"),
            (Some((_, site)), true) => Err(site.error("a formula has a result or assignments, but not both")),
            _ => Ok(formula),
        }
    }

    fn finish(&mut self, mut expr: &Expr) -> Result<()> {
        let site = Site::of(expr);
        if let Expr::MethodCall(call) = peel(expr)
            && is_final_reduction(call)
        {
            self.reduction = Some(call.method.clone());
            expr = &call.receiver;
        }
        self.result = Some((self.value(expr)?, site));
        Ok(())
    }

    fn binding(&mut self, statement: &Stmt) -> Result<()> {
        if let Stmt::Local(local) = statement
            && let (Pat::Ident(name), Some(init)) = (&local.pat, &local.init)
            && name.by_ref.is_none()
            && name.mutability.is_none()
            && name.subpat.is_none()
            && init.diverge.is_none()
        {
            let value = self.value(&init.expr)?;
            self.scope.push((name.ident.clone(), value));
            return Ok(());
        }
        reject(statement, "cannot fuse this statement: expected `let name = formula;`")
    }

    /// Adds `expr` to the formula and returns true, if it is an assignment.
    fn assignment(&mut self, expr: &Expr) -> Result<bool> {
        let (place, right, op, site) = match expr {
            Expr::Assign(assign) => (&assign.left, &assign.right, None, Site::of(assign.eq_token)),
            Expr::Binary(binary) => {
                let op = match binary.op {
                    BinOp::AddAssign(_) => "add",
                    BinOp::SubAssign(_) => "sub",
                    BinOp::MulAssign(_) => "mul",
                    BinOp::DivAssign(_) => "div",
                    BinOp::RemAssign(_) => "remainder",
                    BinOp::BitAndAssign(_) => "bitwise_and",
                    BinOp::BitOrAssign(_) => "bitwise_or",
                    BinOp::BitXorAssign(_) => "bitwise_xor",
                    BinOp::ShlAssign(_) => "bitwise_left_shift",
                    BinOp::ShrAssign(_) => "bitwise_right_shift",
                    _ => return Ok(false),
                };
                (&binary.left, &binary.right, Some(op), Site::of(binary.op))
            }
            _ => return Ok(false),
        };
        if !is_place(place) || self.bound(peel(place)).is_some() {
            return reject(place, "cannot assign to this: expected a tensor from outside the formula");
        }
        let target = self.input(peel(place))?;
        let mut value = self.value(right)?;
        if let Some(op) = op {
            value = self.apply(op, site.first, vec![self.current(target), value]);
        }
        self.steps.push(Step::Assign { target, value, site });
        self.inputs[target].assigned = Some(Value::Step(self.steps.len() - 1));
        Ok(true)
    }

    fn value(&mut self, expr: &Expr) -> Result<Value> {
        let expr = peel(expr);
        if let Some(value) = self.bound(expr) {
            return Ok(value);
        }
        match expr {
            Expr::Reference(reference) => self.value(&reference.expr),
            Expr::Binary(binary) => {
                let op = operator(&binary.op)?;
                let operands = vec![self.value(&binary.left)?, self.value(&binary.right)?];
                Ok(self.apply(op, Site::of(binary.op).first, operands))
            }
            Expr::Unary(unary) if !matches!(unary.op, UnOp::Deref(_)) && !matches!(*unary.expr, Expr::Lit(_)) => {
                let operands = vec![self.value(&unary.expr)?];
                let op = if let UnOp::Not(_) = unary.op { "bitwise_not" } else { "neg" };
                Ok(self.apply(op, Site::of(unary.op).first, operands))
            }
            Expr::MethodCall(call) => self.method(call),
            Expr::If(choice) => self.choice(choice),
            Expr::Lit(_)
            | Expr::Path(_)
            | Expr::Field(_)
            | Expr::Index(_)
            | Expr::Unary(_)
            | Expr::Cast(_)
            | Expr::Block(_) => self.input(expr).map(|input| self.current(input)),
            _ => reject(expr, format!("cannot fuse this expression: {ADVICE}")),
        }
    }

    fn method(&mut self, call: &ExprMethodCall) -> Result<Value> {
        let name = &call.method;
        let mut operands = vec![self.value(&call.receiver)?];
        if is_final_reduction(call) {
            return reject(name, format!("cannot fuse `{name}` except as a formula's last op: {ADVICE}"));
        }
        if call.turbofish.is_some() {
            return reject(name, format!("cannot fuse `{name}`, which is not an elementwise op: {ADVICE}"));
        }
        for argument in &call.args {
            operands.push(self.value(argument)?);
        }
        self.steps.push(Step::Apply(name.clone(), operands));
        Ok(Value::Step(self.steps.len() - 1))
    }

    fn choice(&mut self, choice: &ExprIf) -> Result<Value> {
        let (condition, yes) = (self.value(&choice.cond)?, self.branch(&choice.then_branch)?);
        let no = match choice.else_branch.as_ref().map(|(_, no)| &**no) {
            Some(Expr::Block(no)) => self.branch(&no.block)?,
            Some(next) => self.value(next)?,
            None => return reject(choice.if_token, "cannot fuse an `if` that has no `else`"),
        };
        Ok(self.apply("where_cond", choice.if_token.span, vec![condition, yes, no]))
    }

    fn branch(&mut self, block: &Block) -> Result<Value> {
        let Some((Stmt::Expr(last, None), bindings)) = block.stmts.split_last() else {
            return reject(block, "expected a branch that ends in a value");
        };
        let outer = self.scope.len();
        bindings.iter().try_for_each(|statement| self.binding(statement))?;
        let value = self.value(last);
        self.scope.truncate(outer);
        value
    }

    fn apply(&mut self, op: &str, span: Span, operands: Vec<Value>) -> Value {
        self.steps.push(Step::Apply(Ident::new(op, span), operands));
        Value::Step(self.steps.len() - 1)
    }

    /// The value of `expr`, if it is a name from `let`.
    fn bound(&self, expr: &Expr) -> Option<Value> {
        let Expr::Path(path) = expr else { return None };
        self.scope.iter().rev().find(|(name, _)| path.path.is_ident(name)).map(|&(_, value)| value)
    }

    fn input(&mut self, expr: &Expr) -> Result<usize> {
        let place = is_place(expr).then(|| expr.to_token_stream().to_string());
        let known = self.inputs.iter().position(|input| place.is_some() && input.place == place);
        // Inputs are evaluated before the formula runs, so inside one, such a name would refer to the wrong value.
        let is_stale = |name: &Ident| {
            let is_target =
                |input: &Input| input.assigned.is_some() && input.place.as_ref().is_some_and(|text| name == text);
            self.scope.iter().any(|(bound, _)| bound == name) || (known.is_none() && self.inputs.iter().any(is_target))
        };
        if let Some(name) = find_variable(expr.to_token_stream(), &is_stale) {
            return reject(&name, format!("cannot use `{name}` in this way: it is a value inside the fused formula"));
        }
        Ok(known.unwrap_or_else(|| {
            self.inputs.push(Input { expr: expr.clone(), place, assigned: None });
            self.inputs.len() - 1
        }))
    }

    fn current(&self, input: usize) -> Value {
        self.inputs[input].assigned.unwrap_or(Value::Input(input))
    }
}

fn is_final_reduction(call: &ExprMethodCall) -> bool {
    (call.method == "sum" || call.method == "mean") && call.args.is_empty() && call.turbofish.is_none()
}

/// Whether `expr` names the same thing each time that it is written.
fn is_place(expr: &Expr) -> bool {
    match peel(expr) {
        Expr::Path(_) => true,
        Expr::Field(field) => is_place(&field.base),
        Expr::Index(index) => is_place(&index.expr) && (is_place(&index.index) || matches!(*index.index, Expr::Lit(_))),
        Expr::Unary(unary) => matches!(unary.op, UnOp::Deref(_)) && is_place(&unary.expr),
        _ => false,
    }
}

/// The first name in `tokens` that `wanted` accepts, other than those of fields and methods.
fn find_variable(tokens: TokenStream, wanted: &dyn Fn(&Ident) -> bool) -> Option<Ident> {
    let mut is_member = false;
    tokens.into_iter().find_map(|token| {
        let follows_dot =
            std::mem::replace(&mut is_member, matches!(&token, TokenTree::Punct(dot) if dot.as_char() == '.'));
        match token {
            TokenTree::Ident(name) if !follows_dot && wanted(&name) => Some(name),
            TokenTree::Group(group) => find_variable(group.stream(), wanted),
            _ => None,
        }
    })
}

fn operator(op: &BinOp) -> Result<&'static str> {
    Ok(match op {
        BinOp::Add(_) => "add",
        BinOp::Sub(_) => "sub",
        BinOp::Mul(_) => "mul",
        BinOp::Div(_) => "div",
        BinOp::Rem(_) => "remainder",
        BinOp::Eq(_) => "eq",
        BinOp::Ne(_) => "ne",
        BinOp::Lt(_) => "lt",
        BinOp::Le(_) => "le",
        BinOp::Gt(_) => "gt",
        BinOp::Ge(_) => "ge",
        BinOp::And(_) => "logical_and",
        BinOp::Or(_) => "logical_or",
        BinOp::BitAnd(_) => "bitwise_and",
        BinOp::BitOr(_) => "bitwise_or",
        BinOp::BitXor(_) => "bitwise_xor",
        BinOp::Shl(_) => "bitwise_left_shift",
        BinOp::Shr(_) => "bitwise_right_shift",
        _ => return reject(op, format!("cannot fuse `{}`", op.to_token_stream())),
    })
}

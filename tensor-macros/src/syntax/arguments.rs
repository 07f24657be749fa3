//! Python-style argument lists: positional arguments, followed by `name = value`.

use std::collections::VecDeque;

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::{
    Error, Expr, Ident, Result, Token, Type,
    ext::IdentExt,
    parse::{ParseStream, Parser},
};

use super::{axis::AxisArgument, reject};

/// The arguments of one macro call that have not been taken yet.
pub struct Arguments {
    /// How the macro is called, for messages: `narrow!(x, dim, start, length)`.
    usage: &'static str,
    positional: VecDeque<Expr>,
    named: Vec<(Ident, Expr)>,
    /// The names that the macro has looked up, which an error lists as the valid ones.
    known: Vec<&'static str>,
}

impl Arguments {
    pub fn parse(input: TokenStream, usage: &'static str) -> Result<Self> {
        let mut arguments = Self { usage, positional: VecDeque::new(), named: Vec::new(), known: Vec::new() };
        let parser = |input: ParseStream<'_>| {
            while !input.is_empty() {
                arguments.parse_one(input)?;
                if !input.is_empty() {
                    input.parse::<Token![,]>()?;
                }
            }
            Ok(())
        };
        parser.parse2(input)?;
        Ok(arguments)
    }

    fn parse_one(&mut self, input: ParseStream<'_>) -> Result<()> {
        if !(input.peek(Ident::peek_any) && input.peek2(Token![=]) && !input.peek2(Token![==])) {
            let value: Expr = input.parse()?;
            if !self.named.is_empty() {
                return reject(value, "an argument without a name cannot follow one with a name");
            }
            self.positional.push_back(value);
            return Ok(());
        }
        let name = Ident::parse_any(input)?.unraw();
        input.parse::<Token![=]>()?;
        if self.named.iter().any(|(earlier, _)| *earlier == name) {
            return reject(&name, format!("`{name}` is given twice"));
        }
        let value =
            if name == "dtype" { Expr::Verbatim(input.parse::<Type>()?.into_token_stream()) } else { input.parse()? };
        self.named.push((name, value));
        Ok(())
    }

    /// An argument that can only be given by name.
    pub fn option(&mut self, name: &'static str) -> Option<Expr> {
        self.known.push(name);
        let index = self.named.iter().position(|(given, _)| given == name)?;
        Some(self.named.remove(index).1)
    }

    /// The next positional argument, or else the one of this name.
    pub fn optional(&mut self, name: &'static str) -> Option<Expr> {
        self.positional.pop_front().or_else(|| self.option(name))
    }

    pub fn required(&mut self, name: &'static str) -> Result<Expr> {
        self.optional(name).ok_or_else(|| self.misuse(Span::call_site(), &format!("`{name}` is missing")))
    }

    /// An axis, by number or by name.
    pub fn axis(&mut self, name: &'static str, default: Option<isize>) -> Result<AxisArgument> {
        match default {
            Some(default) => {
                self.optional(name).map_or(Ok(AxisArgument::Number(default.into())), |axis| AxisArgument::parse(&axis))
            }
            None => AxisArgument::parse(&self.required(name)?),
        }
    }

    pub fn positional_count(&self) -> usize {
        self.positional.len()
    }

    pub fn rest(&mut self) -> Vec<Expr> {
        self.positional.drain(..).collect()
    }

    pub fn rest_named(&mut self) -> Vec<(Ident, Expr)> {
        std::mem::take(&mut self.named)
    }

    /// Checks that no argument is left over.
    pub fn finish(self) -> Result<()> {
        if let Some(extra) = self.positional.front() {
            return reject(extra, format!("one argument too many: write `{}`", self.usage));
        }
        match self.named.first() {
            None => Ok(()),
            Some((name, _)) if self.known.is_empty() => Err(self.misuse(name.span(), &format!("unexpected `{name}`"))),
            Some((name, _)) => {
                let known = self.known.join("`, `");
                reject(name, format!("unexpected option `{name}`: this call takes `{known}`"))
            }
        }
    }

    fn misuse(&self, span: Span, mistake: &str) -> Error {
        Error::new(span, format!("{mistake}: write `{}`", self.usage))
    }
}

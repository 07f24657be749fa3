//! Einsum equations, such as `bij,bjk->bik` and `row col, col -> row`.

use super::token::{Axis, PatternError, Token, mistake, tokenize};

/// A parsed equation. The output is explicit, has no repeated axis, and has only axes that appear in the inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Equation {
    pub(crate) inputs: Vec<Vec<Axis>>,
    pub(crate) output: Vec<Axis>,
}

impl Equation {
    pub(crate) fn parse(pattern: &str) -> Result<Self, PatternError> {
        let tokens = tokenize(pattern)?;
        let words = uses_words(&tokens);
        let mut inputs = Vec::new();
        let mut term: Vec<Axis> = Vec::new();
        let mut in_output = false;
        for (position, token) in tokens {
            let axes = match token {
                Token::Comma if in_output => {
                    return mistake(position, "there is only one output, so no `,` after `->`");
                }
                Token::Arrow if in_output => return mistake(position, "`->` appears twice"),
                Token::Comma | Token::Arrow => {
                    in_output = token == Token::Arrow;
                    inputs.push(std::mem::take(&mut term));
                    continue;
                }
                Token::Open | Token::Close => return mistake(position, "einsum has no groups; rearrange has"),
                Token::Ellipsis => vec![Axis::Ellipsis],
                Token::Word(word) if word.starts_with(char::is_numeric) => {
                    return mistake(position, format!("`{word}` is not a name: names start with a letter"));
                }
                Token::Word(word) if words => vec![Axis::Named(word)],
                Token::Word(word) => word.chars().map(|letter| Axis::Named(letter.into())).collect(),
            };
            for (offset, axis) in axes.into_iter().enumerate() {
                if term.contains(&axis) && (in_output || axis == Axis::Ellipsis) {
                    let place = if in_output { "the output" } else { "one operand" };
                    return mistake(position + offset, format!("`{axis}` appears twice in {place}"));
                }
                if in_output && axis != Axis::Ellipsis && !inputs.iter().flatten().any(|input| *input == axis) {
                    return mistake(position + offset, format!("`{axis}` is in the output but in no operand"));
                }
                term.push(axis);
            }
        }
        if in_output {
            return Ok(Self { inputs, output: term });
        }
        inputs.push(term);
        Ok(Self { output: implied_output(&inputs), inputs })
    }

    /// Whether it only sums one operand over some axes. Integers then give `i64`, as they do in `sum`.
    pub(crate) fn is_plain_sum(&self) -> bool {
        matches!(&self.inputs[..], [only] if only.iter().any(|axis| !self.output.contains(axis)))
    }
}

/// Whether the axes are named by words rather than letters. They are if a name of several characters is next to another
/// name, or if a name contains a digit or `_`.
fn uses_words(tokens: &[(usize, Token)]) -> bool {
    let is_long = |word: &String| word.chars().count() > 1;
    let spaced = tokens.windows(2).any(|pair| match pair {
        [(_, Token::Word(first)), (_, Token::Word(second))] => is_long(first) || is_long(second),
        _ => false,
    });
    spaced || tokens.iter().any(|(_, token)| matches!(token, Token::Word(w) if !w.chars().all(char::is_alphabetic)))
}

/// Without `->`, the output is `...` and then the names that appear once, in alphabetical order.
fn implied_output(inputs: &[Vec<Axis>]) -> Vec<Axis> {
    let mut axes: Vec<&Axis> = inputs.iter().flatten().collect();
    axes.sort();
    axes.chunk_by(|a, b| a == b)
        .filter(|run| run.len() == 1 || *run[0] == Axis::Ellipsis)
        .map(|run| run[0].clone())
        .collect()
}

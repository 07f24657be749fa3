//! The words and signs that both pattern languages are made of.

use std::fmt;

/// Longer patterns are refused, so that the searches through their names stay quick.
const MAX_LENGTH: usize = 4096;

/// What is wrong with a pattern, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PatternError {
    pub(crate) message: String,
    /// Counted in characters, from 0.
    pub(crate) position: usize,
}

impl fmt::Display for PatternError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (at character {})", self.message, self.position + 1)
    }
}

pub(crate) fn mistake<T>(position: usize, message: impl Into<String>) -> Result<T, PatternError> {
    Err(PatternError { message: message.into(), position })
}

/// One axis by name, or `...` for any number of them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Axis {
    Ellipsis,
    Named(String),
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ellipsis => f.write_str("..."),
            Self::Named(name) => f.write_str(name),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Token {
    Word(String),
    Ellipsis,
    Comma,
    Arrow,
    Open,
    Close,
}

/// Splits a pattern into tokens, each with its position.
pub(crate) fn tokenize(pattern: &str) -> Result<Vec<(usize, Token)>, PatternError> {
    if pattern.len() > MAX_LENGTH {
        return mistake(0, format!("a pattern holds at most {MAX_LENGTH} bytes"));
    }
    let in_word = |c: &char| c.is_alphanumeric() || *c == '_';
    let characters: Vec<char> = pattern.chars().collect();
    let mut tokens = Vec::new();
    let mut position = 0;
    while let rest @ [first, ..] = &characters[position..] {
        let (token, length) = match rest {
            _ if first.is_whitespace() => {
                position += 1;
                continue;
            }
            _ if in_word(first) => {
                let length = rest.iter().copied().take_while(in_word).count();
                (Token::Word(rest[..length].iter().collect()), length)
            }
            ['.', '.', '.', ..] => (Token::Ellipsis, 3),
            ['-', '>', ..] => (Token::Arrow, 2),
            [',', ..] => (Token::Comma, 1),
            ['(', ..] => (Token::Open, 1),
            [')', ..] => (Token::Close, 1),
            ['.', ..] => return mistake(position, "a dot can only be part of `...`"),
            _ => return mistake(position, format!("`{first}` has no meaning in a pattern")),
        };
        tokens.push((position, token));
        position += length;
    }
    Ok(tokens)
}

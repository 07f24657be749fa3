//! Patterns in einops' notation, such as `b s (h d) -> b h s d`.

use super::token::{Axis, PatternError, Token, mistake, tokenize};

/// One space-separated item on one side of a pattern.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Item {
    /// A bare `...`: any number of the tensor's axes.
    Ellipsis,
    /// One axis of the tensor, which is the product of these. A bare name is a group of one; `1` and `()` are empty.
    Group(Vec<Axis>),
}

impl Item {
    pub(crate) fn axes(&self) -> &[Axis] {
        match self {
            Self::Ellipsis => &[Axis::Ellipsis],
            Self::Group(axes) => axes,
        }
    }

    /// The names of its axes, as the runtime takes them. A bare `...` is that, and one in a group is `(...)`.
    pub(crate) fn names(&self) -> Vec<&str> {
        let Self::Group(axes) = self else { return vec!["..."] };
        axes.iter().map(|axis| if let Axis::Named(name) = axis { name } else { "(...)" }).collect()
    }
}

/// A parsed pattern. Both sides have the same axes, each once. No group in `from` contains `...`, or more than one axis
/// whose size is not given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rearrangement {
    pub(crate) from: Vec<Item>,
    pub(crate) to: Vec<Item>,
}

impl Rearrangement {
    /// `given` lists the names whose sizes the caller supplies.
    pub(crate) fn parse(pattern: &str, given: &[&str]) -> Result<Self, PatternError> {
        let tokens = tokenize(pattern)?;
        let Some(arrow) = tokens.iter().position(|(_, token)| *token == Token::Arrow) else {
            return mistake(pattern.chars().count(), "`->` is missing");
        };
        let (from, to) = (Side::parse(&tokens[..arrow])?, Side::parse(&tokens[arrow + 1..])?);
        for (side, other, place) in [(&to, &from, "right"), (&from, &to, "left")] {
            if let Some((position, axis)) = side.axes.iter().find(|(_, axis)| other.position(axis).is_none()) {
                return mistake(*position, format!("`{axis}` is only on the {place} of `->`"));
            }
        }
        from.check_solvable(given)?;
        Ok(Self { from: from.items, to: to.items })
    }
}

#[derive(Default)]
struct Side {
    items: Vec<Item>,
    axes: Vec<(usize, Axis)>,
}

impl Side {
    fn parse(tokens: &[(usize, Token)]) -> Result<Self, PatternError> {
        let mut side = Self::default();
        let mut open: Option<(usize, Vec<Axis>)> = None;
        for &(position, ref token) in tokens {
            match token {
                Token::Arrow => return mistake(position, "`->` appears twice"),
                Token::Comma => return mistake(position, "axes are separated by spaces, not commas"),
                Token::Open if open.is_some() => return mistake(position, "a group cannot hold another group"),
                Token::Open => open = Some((position, Vec::new())),
                Token::Close => match open.take() {
                    Some((_, group)) => side.items.push(Item::Group(group)),
                    None => return mistake(position, "this `)` closes no group"),
                },
                Token::Word(word) if word == "1" => side.items.extend(open.is_none().then(|| Item::Group(Vec::new()))),
                Token::Word(word) if word.starts_with(char::is_numeric) => {
                    return mistake(position, format!("`{word}` is not a name: name the axis and give its size"));
                }
                Token::Word(word) => side.push(position, Axis::Named(word.clone()), &mut open)?,
                Token::Ellipsis => side.push(position, Axis::Ellipsis, &mut open)?,
            }
        }
        match open {
            Some((position, _)) => mistake(position, "this `(` is never closed"),
            None => Ok(side),
        }
    }

    fn push(&mut self, position: usize, axis: Axis, open: &mut Option<(usize, Vec<Axis>)>) -> Result<(), PatternError> {
        if self.position(&axis).is_some() {
            return mistake(position, format!("`{axis}` appears twice on one side"));
        }
        self.axes.push((position, axis.clone()));
        match open {
            Some((_, group)) => group.push(axis),
            None if axis == Axis::Ellipsis => self.items.push(Item::Ellipsis),
            None => self.items.push(Item::Group(vec![axis])),
        }
        Ok(())
    }

    fn position(&self, wanted: &Axis) -> Option<usize> {
        self.axes.iter().find(|(_, axis)| axis == wanted).map(|(position, _)| *position)
    }

    /// Checks that the tensor's sizes and the given ones determine the size of every axis.
    fn check_solvable(&self, given: &[&str]) -> Result<(), PatternError> {
        for (index, name) in given.iter().enumerate() {
            match self.position(&Axis::Named((*name).into())) {
                None => return mistake(0, format!("a size is given for `{name}`, which is not in the pattern")),
                Some(position) if given[..index].contains(name) => {
                    return mistake(position, format!("the size of `{name}` is given twice"));
                }
                Some(_) => {}
            }
        }
        let at = |axis| self.position(axis).unwrap_or_default();
        for item in &self.items {
            let Item::Group(axes) = item else { continue };
            if axes.contains(&Axis::Ellipsis) {
                return mistake(at(&Axis::Ellipsis), "`...` can be in a group only on the right of `->`");
            }
            let mut unknown = axes.iter().filter(|axis| !given.contains(&axis.to_string().as_str()));
            if let (Some(first), Some(second)) = (unknown.next(), unknown.next()) {
                return mistake(at(first), format!("`{first}` and `{second}` share an axis, so give the size of one"));
            }
        }
        Ok(())
    }
}

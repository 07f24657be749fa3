//! The one error type of the runtime.

use std::fmt;

/// The result of an op that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an op failed. It prints as one line that names the op, the cause and the operands.
///
/// ```
/// use tenshape::{ErrorKind, prelude::*};
///
/// let x = ones![2, 3].into_dyn();
/// let error = x.matmul(&x).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Shape);
/// assert_eq!(error.to_string(), "matmul: the inner sizes 3 and 2 differ (got f32 [2, 3] and f32 [2, 3])");
/// ```
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    op: Option<&'static str>,
    cause: String,
    operands: String,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The sizes or ranks do not fit the op, or pass a limit.
    Shape,
    /// The dtypes differ, or the op is not defined for them.
    DType,
    /// An index or an axis is out of range.
    Index,
    /// An argument has a value that the op cannot take, such as a step of 0.
    Value,
    /// The devices differ, or one is not available.
    Device,
    /// A gradient cannot be computed, or a write would spoil one.
    Autograd,
    /// The result does not fit in memory.
    OutOfMemory,
    /// The system could not open, read or write a file.
    Io,
    /// A file is damaged, is not of the expected format, or passes a limit.
    Format,
    /// A GGUF file may be whole, but has a version or a format that cannot be read.
    Unsupported,
    /// The ranks of a job disagree, or MPI or NCCL cannot be used.
    Distributed,
    /// [`vmap`](crate::func::vmap) cannot batch the op, or a batched tensor is used outside it.
    Vmap,
}

impl Error {
    /// An error of the caller's own, for a custom [`Function`](crate::autograd::Function) to return.
    ///
    /// ```
    /// use tenshape::{Error, ErrorKind};
    ///
    /// assert_eq!(Error::new(ErrorKind::Value, "the input is negative").to_string(), "the input is negative");
    /// ```
    #[cold]
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, op: None, cause: cause.into(), operands: String::new() }))
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Names the op that failed. The outermost op wins, since that is the one which the user called.
    #[cold]
    pub(crate) fn in_op(mut self, op: &'static str, operands: impl IntoIterator<Item = String>) -> Self {
        const MAX_LISTED: usize = 6;
        let mut operands = operands.into_iter();
        let mut listed: Vec<String> = operands.by_ref().take(MAX_LISTED).collect();
        listed.extend(Some(operands.count()).filter(|&rest| rest > 0).map(|rest| format!("{rest} more")));
        self.0.op = Some(op);
        self.0.operands = match &listed[..] {
            [] => String::new(),
            [only] => format!(" (got {only})"),
            [first @ .., last] => format!(" (got {} and {last})", first.join(", ")),
        };
        self
    }

    /// Says which file, tensor or sample the cause is about. Text from outside cannot break the message's one line.
    #[cold]
    pub(crate) fn about(mut self, subject: impl fmt::Display) -> Self {
        let text = format!("{subject}: {}", self.0.cause);
        let shown = |letter: char| if letter.is_control() { letter.escape_debug().to_string() } else { letter.into() };
        self.0.cause = text.chars().map(shown).collect();
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { op, cause, operands, .. } = &*self.0;
        match op {
            Some(op) => write!(f, "{op}: {cause}{operands}"),
            None => f.write_str(cause),
        }
    }
}

/// The message alone, since `unwrap` and a failing `main` print this form.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

macro_rules! error {
    ($kind:ident, $($cause:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($cause)+))
    };
}

macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error::error!($($error)+))
    };
}

macro_rules! ensure {
    ($holds:expr, $($error:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            $crate::error::bail!($($error)+);
        }
    };
}

pub(crate) use {bail, ensure, error};

/// An empty vector with room for `capacity` items, where the capacity comes from the user and may be absurd.
pub(crate) fn try_with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(capacity).map_err(|_| error!(OutOfMemory, "cannot allocate a list of {capacity} items"))?;
    Ok(items)
}

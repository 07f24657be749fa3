//! Before any data moves, the ranks check that they are all about to do the same.
//!
//! MPI and NCCL hang or give garbage if they are not. So each rank describes its call in words, and they compare hashes.
//! That exchange is the same for every call, so it completes even if the calls differ, and leaves the ranks in step.

use super::mpi::Mpi;
use crate::{
    collective::{Call, Collective, ReduceOp},
    dtype::DType,
    error::{Error, ErrorKind, Result},
};
use std::hash::{DefaultHasher, Hash, Hasher};

/// What a rank is about to do.
pub(super) struct Proposal {
    /// The first line names the call. Later lines have details, such as a model's tensors.
    description: String,
    /// Each is replaced by its maximum over the ranks. The description must determine how many there are.
    numbers: Vec<i64>,
}

impl Proposal {
    pub(super) fn new(description: impl Into<String>) -> Self {
        Self { description: description.into(), numbers: Vec::new() }
    }

    pub(super) fn with_maxima_of(self, numbers: Vec<i64>) -> Self {
        Self { numbers, ..self }
    }

    /// What a world of one agrees on.
    pub(super) fn into_numbers(self) -> Vec<i64> {
        self.numbers
    }

    /// Returns the maxima, or on every rank an error that says who is doing what.
    pub(super) fn agree(mut self, mpi: &dyn Mpi) -> Result<Vec<i64>> {
        if let Some(difference) = disagreement(mpi, &self.description)? {
            return Err(Error::new(ErrorKind::Distributed, difference));
        }
        let (numbers, count) = (self.numbers.as_mut_ptr().cast::<u8>(), self.numbers.len());
        let collective = Collective::AllReduce(ReduceOp::Max);
        // SAFETY: that is the vector's buffer.
        unsafe { mpi.run(&Call { collective, send: numbers, receive: numbers, count, dtype: DType::I64 })? };
        Ok(self.numbers)
    }

    /// Tells the other ranks that this one cannot make the call, so that they fail too and do not wait.
    pub(super) fn withdraw(self, mpi: &dyn Mpi, cause: Error) -> Error {
        let call = self.description.lines().next().unwrap_or_default();
        match disagreement(mpi, &format!("{call}, which failed ({cause})")) {
            Ok(Some(difference)) => Error::new(cause.kind(), difference),
            _ => cause,
        }
    }
}

/// How the ranks' descriptions differ, if they do.
pub(super) fn disagreement(mpi: &dyn Mpi, description: &str) -> Result<Option<String>> {
    let mut hasher = DefaultHasher::new();
    description.hash(&mut hasher);
    let summaries = mpi.gather_sleeping([hasher.finish(), description.len() as u64])?;
    if summaries.iter().all(|summary| *summary == summaries[0]) {
        return Ok(None);
    }
    Ok(first_difference(&gather_texts(mpi, description)?))
}

/// Each rank's `text`.
pub(super) fn gather_texts(mpi: &dyn Mpi, text: &str) -> Result<Vec<String>> {
    let lengths =
        Vec::from_iter(mpi.gather_sleeping([text.len() as u64, 0])?.iter().map(|&[length, _]| length as usize));
    let count = lengths.iter().copied().fold(1, usize::max);
    let (mut own, mut all) = (text.as_bytes().to_vec(), vec![0; count * lengths.len()]);
    own.resize(count, 0);
    let (collective, send, receive) = (Collective::AllGather, own.as_ptr(), all.as_mut_ptr());
    // SAFETY: the buffers have those sizes.
    unsafe { mpi.run(&Call { collective, send, receive, count, dtype: DType::U8 })? };
    Ok(all.chunks(count).zip(lengths).map(|(text, length)| String::from_utf8_lossy(&text[..length]).into()).collect())
}

/// Says what each rank has on the first line that is not the same for all.
fn first_difference(descriptions: &[String]) -> Option<String> {
    let mut texts = Vec::from_iter(descriptions.iter().map(|description| description.lines()));
    let mut call = None;
    loop {
        let mut groups: Vec<(Option<&str>, Vec<usize>)> = Vec::new();
        for (rank, line) in texts.iter_mut().map(Iterator::next).enumerate() {
            match groups.iter_mut().find(|(shared, _)| *shared == line) {
                Some((_, ranks)) => ranks.push(rank),
                None => groups.push((line, vec![rank])),
            }
        }
        if let [(line, _)] = groups[..] {
            call.get_or_insert(line?);
            continue;
        }
        let sides = groups.iter().map(|(line, ranks)| format!("{}: {}", listed(ranks), line.unwrap_or("nothing more")));
        let sides = Vec::from_iter(sides).join("; ");
        return Some(match call {
            Some(call) => format!("the ranks disagree in {call} ({sides})"),
            None => format!("the ranks disagree ({sides}); all must make the same calls, in the same order"),
        });
    }
}

/// Prints as `ranks 0, 2-5`.
fn listed(ranks: &[usize]) -> String {
    let runs = ranks.chunk_by(|rank, next| rank + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    format!("{} {}", if ranks.len() == 1 { "rank" } else { "ranks" }, Vec::from_iter(runs).join(", "))
}

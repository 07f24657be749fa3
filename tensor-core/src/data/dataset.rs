//! The trait of data sets, and the ones made from closures, vectors and other data sets.

use super::order::permutation;
use crate::error::{Result, ensure};
use std::{fmt, sync::Arc};
use tenshape_macros::on_demand;

/// Any error, so that `?` works on files, decoders and tensors alike.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Samples that can be read by index, from several threads at once.
///
/// A [`DataLoader`](super::DataLoader) calls `get` without gradients, and with a [`Generator`](crate::Generator) of
/// that sample's own. So random augmentations differ from epoch to epoch, and do not depend on the threads.
///
/// ```
/// use std::path::PathBuf;
/// use tenshape::data::{BoxError, DataLoader, Dataset};
/// use tenshape::prelude::*;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("0.npy");
/// # ones![16].save_npy(&path)?;
///
/// struct Recordings(Vec<(PathBuf, i64)>);
///
/// impl Dataset for Recordings {
///     type Sample = (Tensor<shape![16]>, i64);
///
///     fn len(&self) -> usize {
///         self.0.len()
///     }
///
///     fn get(&self, index: usize) -> Result<Self::Sample, BoxError> {
///         let (path, label) = &self.0[index];
///         Ok((Tensor::<shape![16]>::load_npy(path)? + 0.1 * randn![16], *label))
///     }
/// }
///
/// let loader = DataLoader::new(Recordings(vec![(path, 3), ("lost.npy".into(), 5)]), dim![1]);
/// let mut batches = loader.iter();
/// assert_eq!(batches.next().unwrap()?.1, tensor![3]);
/// assert!(batches.next().unwrap().unwrap_err().to_string().starts_with("DataLoader: sample 1: load_npy: lost.npy"));
/// # Ok::<(), BoxError>(())
/// ```
pub trait Dataset: Send + Sync + 'static {
    /// One sample.
    type Sample;

    /// How many samples there are. It must not change.
    fn len(&self) -> usize;

    /// The sample at `index`, which is below [`len`](Self::len).
    fn get(&self, index: usize) -> Result<Self::Sample, BoxError>;

    /// Whether there are no samples.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// Several loaders can share one data set.
impl<D: Dataset + ?Sized> Dataset for Arc<D> {
    type Sample = D::Sample;

    fn len(&self) -> usize {
        D::len(self)
    }

    fn get(&self, index: usize) -> Result<D::Sample, BoxError> {
        D::get(self, index)
    }
}

/// A data set of `len` samples, which `get` makes from their indices.
///
/// ```
/// use tenshape::data::{self, Dataset};
///
/// let squares = data::from_fn(10, |index| Ok(index * index));
/// assert_eq!((squares.len(), squares.get(3)?), (10, 9));
/// # Ok::<(), data::BoxError>(())
/// ```
pub fn from_fn<T>(
    len: usize,
    get: impl Fn(usize) -> Result<T, BoxError> + Send + Sync + 'static,
) -> impl Dataset<Sample = T> {
    FromFn { len, get }
}

struct FromFn<F> {
    len: usize,
    get: F,
}

impl<T, F: Fn(usize) -> Result<T, BoxError> + Send + Sync + 'static> Dataset for FromFn<F> {
    type Sample = T;

    fn len(&self) -> usize {
        self.len
    }

    fn get(&self, index: usize) -> Result<T, BoxError> {
        check_index(index, self.len)?;
        (self.get)(index)
    }
}

/// A data set of samples that are in memory.
///
/// ```
/// use tenshape::data::{self, Dataset};
///
/// assert_eq!(data::from_vec(vec![("good", 1), ("bad", 0)]).get(1)?, ("bad", 0));
/// # Ok::<(), data::BoxError>(())
/// ```
pub fn from_vec<T: Clone + Send + Sync + 'static>(samples: Vec<T>) -> impl Dataset<Sample = T> {
    from_fn(samples.len(), move |index| Ok(samples[index].clone()))
}

#[on_demand]
pub(super) fn check_index(index: usize, len: usize) -> Result<()> {
    ensure!(index < len, Index, "index {index} is out of range for a data set of {len} samples");
    Ok(())
}

/// Some samples of another data set.
///
/// ```
/// use tenshape::data::{self, Dataset, Subset};
///
/// let chosen = Subset::new(data::from_vec(vec!['a', 'b', 'c']), vec![2, 2, 0])?;
/// assert_eq!((chosen.len(), chosen.get(1)?), (3, 'c'));
/// # Ok::<(), data::BoxError>(())
/// ```
pub struct Subset<D> {
    dataset: Arc<D>,
    indices: Vec<usize>,
}

impl<D: Dataset> Subset<D> {
    /// The samples at `indices`, in that order. An index may repeat.
    pub fn new(dataset: D, indices: Vec<usize>) -> Result<Self> {
        let checked = indices.iter().try_for_each(|&index| check_index(index, dataset.len()));
        checked.map_err(|error| error.in_op("Subset::new", []))?;
        Ok(Self { dataset: Arc::new(dataset), indices })
    }

    /// Where each sample is in the other data set.
    pub fn indices(&self) -> &[usize] {
        &self.indices
    }
}

impl<D: Dataset> Dataset for Subset<D> {
    type Sample = D::Sample;

    fn len(&self) -> usize {
        self.indices.len()
    }

    fn get(&self, index: usize) -> Result<D::Sample, BoxError> {
        check_index(index, self.indices.len())?;
        self.dataset.get(self.indices[index])
    }
}

impl<D> Clone for Subset<D> {
    fn clone(&self) -> Self {
        Self { dataset: self.dataset.clone(), indices: self.indices.clone() }
    }
}

impl<D> fmt::Debug for Subset<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subset").field("len", &self.indices.len()).finish_non_exhaustive()
    }
}

/// Deals the samples into parts of these lengths, which must add up to the data set's. The seed alone decides how, so
/// every rank and every run gets the same parts.
///
/// ```
/// use tenshape::data::{self, Dataset};
///
/// let [train, test] = data::random_split(data::from_fn(10, Ok), [8, 2], 0)?;
/// assert!(train.len() == 8 && test.indices().iter().all(|index| !train.indices().contains(index)));
/// # Ok::<(), tenshape::Error>(())
/// ```
pub fn random_split<D: Dataset, const N: usize>(dataset: D, lengths: [usize; N], seed: u64) -> Result<[Subset<D>; N]> {
    let order = split_order(dataset.len(), &lengths, seed).map_err(|error| error.in_op("random_split", []))?;
    let (dataset, mut order) = (Arc::new(dataset), order.into_iter());
    Ok(lengths.map(|length| Subset { dataset: dataset.clone(), indices: order.by_ref().take(length).collect() }))
}

#[on_demand]
fn split_order(len: usize, lengths: &[usize], seed: u64) -> Result<Vec<usize>> {
    let total = lengths.iter().try_fold(0_usize, |total, &length| total.checked_add(length));
    ensure!(total == Some(len), Value, "the lengths {lengths:?} do not add up to the data set's {len} samples");
    permutation(len, seed)
}

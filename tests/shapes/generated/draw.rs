//! Seeded sizes, shapes and axes, which are often right and often just wrong.

use tenshape::{Generator, prelude::*};

const SMALL: [usize; 10] = [0, 1, 1, 2, 2, 3, 4, 5, 6, 12];
/// The first size of each spelling after `Fixed`, and sizes whose doubling carries from one group into the next.
const BOUNDARIES: [usize; 9] =
    [1000, 2048, 4097, 5000, 500_000, 1_000_000, 500_000_000, 1_000_000_000, 1_000_000_000_000];
/// The most elements, zeros aside, of a tensor that only views are taken of.
const MAX_VIEWED: usize = 100_000_000_000_000;
/// The same for a tensor that is computed with.
pub const MAX_COMPUTED: usize = 20_000;

pub struct Draw(Generator);

pub fn volume(shape: &[usize]) -> usize {
    shape.iter().fold(1, |volume, &size| volume.saturating_mul(size.max(1)))
}

impl Draw {
    pub fn new(seed: u64) -> Self {
        Self(Generator::new(seed))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        randint!(bound as i64, [], generator = &mut self.0).item() as usize
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn shuffled<T>(&mut self, mut items: Vec<T>) -> Vec<T> {
        (1..items.len()).for_each(|index| items.swap(index, self.below(index + 1)));
        items
    }

    pub fn size(&mut self) -> usize {
        if self.one_in(4) { self.pick(&BOUNDARIES) + self.below(3) - 1 } else { self.pick(&SMALL) }
    }

    fn shape_within(&mut self, rank: usize, most: usize) -> Vec<usize> {
        let mut shape = Vec::new();
        while shape.len() < rank {
            shape.push(self.size());
            if volume(&shape) > most {
                shape.pop();
            }
        }
        self.shuffled(shape)
    }

    fn rank(&mut self) -> usize {
        if self.one_in(3) { self.below(9) } else { 1 + self.below(3) }
    }

    /// A shape for an op that only takes views.
    pub fn vast_shape(&mut self) -> Vec<usize> {
        let rank = self.rank();
        self.shape_within(rank, MAX_VIEWED)
    }

    pub fn shape(&mut self) -> Vec<usize> {
        let rank = self.rank();
        self.shape_of_rank(rank)
    }

    pub fn shape_of_rank(&mut self, rank: usize) -> Vec<usize> {
        self.shape_within(rank, MAX_COMPUTED)
    }

    /// Mostly `size`, and sometimes a neighbour.
    pub fn near(&mut self, size: usize) -> usize {
        if self.one_in(4) { (size + self.below(3)).saturating_sub(1) } else { size }
    }

    /// Mostly `shape`, and sometimes one with a size changed or an axis less.
    pub fn like(&mut self, shape: &[usize]) -> Vec<usize> {
        let mut shape = shape.to_vec();
        if !shape.is_empty() && self.one_in(3) {
            let axis = self.below(shape.len());
            if self.one_in(4) { _ = shape.remove(axis) } else { shape[axis] += 1 }
        }
        shape
    }

    /// A shape that mostly broadcasts into `shape`.
    pub fn stretching_to(&mut self, shape: &[usize]) -> Vec<usize> {
        let skipped = if self.one_in(2) { self.below(shape.len() + 1) } else { 0 };
        let shape = Vec::from_iter(shape[skipped..].iter().map(|&size| if self.one_in(3) { 1 } else { size }));
        self.like(&shape)
    }

    /// Sizes whose product is mostly `count`.
    pub fn factors_of(&mut self, mut count: usize) -> Vec<usize> {
        let mut factors = Vec::new();
        for _ in 0..self.below(5) {
            let divisors =
                [1, 2, 3, 4, 5, 7, 11, 17, 37, 241, 1000, 4096].into_iter().filter(|&n| count.is_multiple_of(n));
            let factor = self.pick(&Vec::from_iter(divisors));
            factors.push(factor);
            count /= factor;
        }
        factors.push(count);
        let factors = self.shuffled(factors);
        self.like(&factors)
    }

    /// A place among `length`, from either end, which is sometimes just outside.
    pub fn place(&mut self, length: usize) -> isize {
        let inside = self.below(length.max(1)) as isize;
        let length = length as isize;
        self.pick(&[inside, inside, inside - length, inside - length, 0, -1, length - 1, -length, length, -length - 1])
    }

    /// An axis, and its size if the shape has it.
    pub fn axis(&mut self, shape: &[usize]) -> (isize, usize) {
        let axis = self.place(shape.len());
        (axis, index_of(axis, shape).map_or(1, |index| shape[index]))
    }
}

pub fn index_of(axis: isize, shape: &[usize]) -> Option<usize> {
    usize::try_from(if axis < 0 { axis + shape.len() as isize } else { axis }).ok().filter(|&index| index < shape.len())
}

//! The calls to an MPI library whose handles are of type `H`.

use super::{
    Mpi,
    abi::{Constants, Functions, MAX_ERROR_STRING, THREAD_FUNNELED},
};
use crate::{
    collective::{Call, Collective, ReduceOp},
    dtype::DType,
    error::{Result, bail, ensure},
};
use libloading::Library;
use std::{
    ffi::c_int,
    ptr, thread,
    time::{Duration, Instant},
};

/// The most that one call carries. MPI counts in `int`s, and allocates as much again for a reduction.
const MAX_CALL_BYTES: usize = 256 << 20;
/// A wait that is this short only yields, since a sleep would take longer.
const SHORT_WAIT: Duration = Duration::from_micros(100);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

pub(super) struct Binding<H> {
    functions: Functions<H>,
    constants: Constants<H>,
    rank: usize,
    size: usize,
}

impl<H: Copy + 'static> Binding<H> {
    /// # Safety
    /// `constants` must be those of `library`.
    pub(super) unsafe fn start(library: &'static Library, constants: Constants<H>) -> Result<Box<dyn Mpi>> {
        // SAFETY: the caller's promise.
        let mut binding = Self { functions: unsafe { Functions::of(library)? }, constants, rank: 0, size: 0 };
        let (functions, constants, mut is_started, mut provided) = (&binding.functions, &binding.constants, 0, 0);
        // SAFETY: each writes one integer, and MPI takes null for the program's arguments.
        unsafe {
            binding.check((functions.MPI_Initialized)(&mut is_started))?;
            ensure!(is_started == 0, Distributed, "another part of the program has initialised it");
            let (count, arguments) = (ptr::null_mut(), ptr::null_mut());
            binding.check((functions.MPI_Init_thread)(count, arguments, THREAD_FUNNELED, &mut provided))?;
            ensure!(provided >= THREAD_FUNNELED, Distributed, "it was built without support for threads");
            binding.check((functions.MPI_Comm_set_errhandler)(constants.comm_world, constants.errors_return))?;
        }
        (binding.rank, binding.size) = binding.place_in(constants.comm_world)?;
        Ok(Box::new(binding))
    }

    fn place_in(&self, communicator: H) -> Result<(usize, usize)> {
        let (mut rank, mut size) = (0, 0);
        // SAFETY: each writes one integer.
        unsafe {
            self.check((self.functions.MPI_Comm_rank)(communicator, &mut rank))?;
            self.check((self.functions.MPI_Comm_size)(communicator, &mut size))?;
        }
        Ok((rank as usize, size as usize))
    }

    fn check(&self, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let (mut text, mut length) = ([0_u8; MAX_ERROR_STRING], 0);
        // SAFETY: the buffer is as long as it asks.
        unsafe { (self.functions.MPI_Error_string)(status, text.as_mut_ptr().cast(), &mut length) };
        bail!(Distributed, "MPI reports: {}", String::from_utf8_lossy(&text[..length as usize]).replace('\n', " "))
    }

    /// MPI's datatype and op.
    fn reduction(&self, dtype: DType, op: ReduceOp) -> (H, H) {
        let Constants { float, double, int32, int64, sum, product, min, max, .. } = self.constants;
        let datatype = match dtype {
            DType::F32 => float,
            DType::F64 => double,
            DType::I32 => int32,
            DType::I64 => int64,
            _ => unreachable!("{dtype} is widened before it is reduced"),
        };
        let op = match op {
            ReduceOp::Sum | ReduceOp::Avg => sum,
            ReduceOp::Product => product,
            ReduceOp::Min => min,
            ReduceOp::Max => max,
        };
        (datatype, op)
    }

    /// Cuts `bytes` into pieces that fit one call, and gives `call` the offset and the length of each.
    fn in_pieces(&self, bytes: usize, call: &dyn Fn(usize, c_int) -> c_int) -> Result<()> {
        let mut offsets = (0..bytes).step_by(MAX_CALL_BYTES);
        offsets.try_for_each(|offset| self.check(call(offset, MAX_CALL_BYTES.min(bytes - offset) as c_int)))
    }

    /// # Safety
    /// `buffer` has `bytes` bytes, and nothing else uses them unless this is the root.
    unsafe fn broadcast(&self, buffer: *mut u8, bytes: usize, root: usize) -> Result<()> {
        let Constants { comm_world, byte, .. } = self.constants;
        // SAFETY: the caller's promise.
        self.in_pieces(bytes, &|at, length| unsafe {
            (self.functions.MPI_Bcast)(buffer.add(at), length, byte, root as c_int, comm_world)
        })
    }
}

impl<H: Copy + 'static> Mpi for Binding<H> {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    unsafe fn run(&self, &Call { collective, send, receive, count, dtype }: &Call) -> Result<()> {
        let (functions, Constants { comm_world: world, byte, in_place, .. }) = (&self.functions, &self.constants);
        let (bytes, itemsize) = (count * dtype.itemsize(), dtype.itemsize() as c_int);
        // Otherwise each rank in turn is the root of a broadcast or a reduction, which can be cut into pieces.
        let fits_one_call = bytes * self.size <= MAX_CALL_BYTES;
        // SAFETY: the caller's promise. Each piece is inside its buffer.
        unsafe {
            match collective {
                Collective::AllReduce(op) => {
                    let (datatype, op) = self.reduction(dtype, op);
                    self.in_pieces(bytes, &|at, length| {
                        (functions.MPI_Allreduce)(*in_place, receive.add(at), length / itemsize, datatype, op, *world)
                    })
                }
                Collective::Broadcast { root } => self.broadcast(receive, bytes, root),
                Collective::AllGather if fits_one_call => {
                    self.check((functions.MPI_Allgather)(send, bytes as _, *byte, receive, bytes as _, *byte, *world))
                }
                Collective::AllGather => {
                    receive.add(self.rank * bytes).copy_from_nonoverlapping(send, bytes);
                    (0..self.size).try_for_each(|root| self.broadcast(receive.add(root * bytes), bytes, root))
                }
                Collective::ReduceScatter(op) if fits_one_call => {
                    let (datatype, op) = self.reduction(dtype, op);
                    self.check((functions.MPI_Reduce_scatter_block)(send, receive, count as _, datatype, op, *world))
                }
                Collective::ReduceScatter(op) => (0..self.size).try_for_each(|root| {
                    let ((datatype, op), part) = (self.reduction(dtype, op), send.add(root * bytes));
                    self.in_pieces(bytes, &|at, length| {
                        let (from, to, count) = (part.add(at), receive.add(at), length / itemsize);
                        (functions.MPI_Reduce)(from, to, count, datatype, op, root as c_int, *world)
                    })
                }),
            }
        }
    }

    fn gather_sleeping(&self, words: [u64; 2]) -> Result<Vec<[u64; 2]>> {
        let Constants { comm_world, byte, in_place, status_ignore, .. } = self.constants;
        // After an error MPI may still write to it, so it is then leaked.
        let mut all = std::mem::ManuallyDrop::new(vec![words; self.size]);
        let (to, bytes) = (all.as_mut_ptr().cast(), size_of_val(&words) as c_int);
        let (mut request, mut is_done, began) = (comm_world, 0, Instant::now());
        // SAFETY: the buffer has room for each rank, and outlives the request, whose handle this overwrites.
        self.check(unsafe {
            (self.functions.MPI_Iallgather)(in_place, 0, byte, to, bytes, byte, comm_world, &mut request)
        })?;
        loop {
            // SAFETY: the request is live.
            self.check(unsafe { (self.functions.MPI_Test)(&mut request, &mut is_done, status_ignore) })?;
            match began.elapsed() {
                _ if is_done != 0 => return Ok(std::mem::ManuallyDrop::into_inner(all)),
                waited if waited < SHORT_WAIT => thread::yield_now(),
                waited => thread::sleep(LONGEST_SLEEP.min(waited / 8)),
            }
        }
    }

    fn gather_on_machine(&self, bytes: &[u8]) -> Result<(usize, Vec<u8>)> {
        let Constants { comm_world, comm_type_shared, info_null, byte, .. } = self.constants;
        let (functions, length, mut machine) = (&self.functions, bytes.len() as c_int, comm_world);
        // SAFETY: it writes one handle.
        self.check(unsafe {
            (functions.MPI_Comm_split_type)(comm_world, comm_type_shared, 0, info_null, &mut machine)
        })?;
        let (rank, size) = self.place_in(machine)?;
        let mut all = vec![0; size * bytes.len()];
        // SAFETY: the buffer has room for each rank.
        let status =
            unsafe { (functions.MPI_Allgather)(bytes.as_ptr(), length, byte, all.as_mut_ptr(), length, byte, machine) };
        self.check(status).map(|()| (rank, all))
    }

    unsafe fn finalize(&self) {
        // SAFETY: the caller's promise.
        unsafe { (self.functions.MPI_Finalize)() };
    }
}

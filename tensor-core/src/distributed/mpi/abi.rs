//! The part of `mpi.h` that we use. Open MPI's handles are the addresses of its statics, and MPICH's are integers.

use crate::error::{Result, error};
use libloading::Library;
use std::{
    ffi::{c_char, c_int, c_void},
    ptr,
};

/// The same in both families.
pub(super) const THREAD_FUNNELED: c_int = 1;
/// The larger `MPI_MAX_ERROR_STRING` of the two.
pub(super) const MAX_ERROR_STRING: usize = 512;
/// The larger `MPI_MAX_LIBRARY_VERSION_STRING` of the two.
pub(super) const MAX_VERSION_STRING: usize = 8192;

macro_rules! functions {
    ($(fn $name:ident($($parameter:ty),*);)*) => {
        /// `H` is the type of a handle.
        #[allow(non_snake_case, reason = "the names are MPI's")]
        pub(super) struct Functions<H> {
            $(pub(super) $name: unsafe extern "C" fn($($parameter),*) -> c_int,)*
        }

        impl<H> Functions<H> {
            /// # Safety
            /// `H` must be the handle of `library`.
            pub(super) unsafe fn of(library: &'static Library) -> Result<Self> {
                // SAFETY: the caller's promise, and the other types are those of the standard.
                unsafe { Ok(Self { $($name: symbol(library, stringify!($name))?,)* }) }
            }
        }
    };
}

functions! {
    fn MPI_Initialized(*mut c_int);
    fn MPI_Init_thread(*mut c_int, *mut c_void, c_int, *mut c_int);
    fn MPI_Finalize();
    fn MPI_Error_string(c_int, *mut c_char, *mut c_int);
    fn MPI_Comm_set_errhandler(H, H);
    fn MPI_Comm_rank(H, *mut c_int);
    fn MPI_Comm_size(H, *mut c_int);
    fn MPI_Comm_split_type(H, c_int, c_int, H, *mut H);
    fn MPI_Test(*mut H, *mut c_int, *mut c_void);
    fn MPI_Bcast(*mut u8, c_int, H, c_int, H);
    fn MPI_Reduce(*const u8, *mut u8, c_int, H, H, c_int, H);
    fn MPI_Allreduce(*const u8, *mut u8, c_int, H, H, H);
    fn MPI_Reduce_scatter_block(*const u8, *mut u8, c_int, H, H, H);
    fn MPI_Allgather(*const u8, c_int, H, *mut u8, c_int, H, H);
    fn MPI_Iallgather(*const u8, c_int, H, *mut u8, c_int, H, H, *mut H);
}

/// # Safety
/// `T` must be the type of a pointer to `name`.
pub(super) unsafe fn symbol<T: Copy>(library: &'static Library, name: &str) -> Result<T> {
    // SAFETY: the caller's promise, and the library is never unloaded.
    unsafe { library.get::<T>(name) }.map(|found| *found).map_err(|_| error!(Distributed, "it has no {name}"))
}

pub(super) struct Constants<H> {
    pub(super) comm_world: H,
    pub(super) errors_return: H,
    pub(super) info_null: H,
    pub(super) byte: H,
    pub(super) float: H,
    pub(super) double: H,
    pub(super) int32: H,
    pub(super) int64: H,
    pub(super) sum: H,
    pub(super) product: H,
    pub(super) min: H,
    pub(super) max: H,
    pub(super) in_place: *const u8,
    pub(super) status_ignore: *mut c_void,
    pub(super) comm_type_shared: c_int,
}

pub(super) fn open_mpi(library: &'static Library) -> Result<Constants<*mut c_void>> {
    // SAFETY: a static's symbol is its address.
    let handle = |name: &str| unsafe { symbol(library, &format!("ompi_mpi_{name}")) };
    Ok(Constants {
        comm_world: handle("comm_world")?,
        errors_return: handle("errors_return")?,
        info_null: handle("info_null")?,
        byte: handle("byte")?,
        float: handle("float")?,
        double: handle("double")?,
        int32: handle("int32_t")?,
        int64: handle("int64_t")?,
        sum: handle("op_sum")?,
        product: handle("op_prod")?,
        min: handle("op_min")?,
        max: handle("op_max")?,
        in_place: ptr::without_provenance(1),
        status_ignore: ptr::null_mut(),
        comm_type_shared: 0,
    })
}

pub(super) const MPICH: Constants<c_int> = Constants {
    comm_world: 0x4400_0000,
    errors_return: 0x5400_0001,
    info_null: 0x1c00_0000,
    byte: 0x4c00_010d,
    float: 0x4c00_040a,
    double: 0x4c00_080b,
    int32: 0x4c00_0439,
    int64: 0x4c00_083a,
    sum: 0x5800_0003,
    product: 0x5800_0004,
    min: 0x5800_0002,
    max: 0x5800_0001,
    in_place: ptr::without_provenance(usize::MAX),
    status_ignore: ptr::without_provenance_mut(1),
    comm_type_shared: 1,
};

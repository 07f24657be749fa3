//! What the launcher's environment says of this process.
//!
//! Under a launcher that it does not know, an MPI library starts a world of one in each process, with no error. So its
//! answer is checked against this.

use super::mpi::Family;
use crate::error::{Result, ensure};
use std::env;

pub(super) struct Launcher {
    pub(super) name: &'static str,
    /// The kinds of library that can join its job, the likeliest first.
    pub(super) families: &'static [Family],
    rank: usize,
    size: Option<usize>,
}

const OPEN_MPI_FIRST: &[Family] = &[Family::OpenMpi, Family::Mpich];
const MPICH_FIRST: &[Family] = &[Family::Mpich, Family::OpenMpi];

/// A launcher's name, its libraries, a variable that gives it away, and the variables for the rank and the size.
/// Each may itself run under one that comes after it, whose variables it then passes on.
const KNOWN: [(&str, &[Family], [&str; 3]); 7] = [
    ("torchrun", &[], ["TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE"]),
    ("Open MPI's mpirun", &[Family::OpenMpi], ["OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"]),
    ("MPICH's mpirun", &[Family::Mpich], ["PMI_ID", "PMI_ID", "PMI_SIZE"]),
    ("MPICH's mpirun", &[Family::Mpich], ["MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE"]),
    ("a PMIx launcher", OPEN_MPI_FIRST, ["PMIX_RANK", "PMIX_RANK", "SLURM_STEP_NUM_TASKS"]),
    ("a PMI launcher", MPICH_FIRST, ["PMI_RANK", "PMI_RANK", "PMI_SIZE"]),
    ("Slurm's srun", OPEN_MPI_FIRST, ["SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"]),
];

impl Launcher {
    /// `None` if this process is alone: nothing launched it, or the job has one rank.
    pub(super) fn detect() -> Result<Option<Self>> {
        let number = |variable| env::var(variable).ok()?.parse().ok();
        let mut present = KNOWN.into_iter().filter(|(.., [marker, ..])| env::var_os(marker).is_some());
        let found = present.find_map(|(name, families, [_, rank, size])| {
            Some(Self { name, families, rank: number(rank)?, size: number(size) })
        });
        let Some(launcher) = found.filter(|launcher| (launcher.rank, launcher.size) != (0, Some(1))) else {
            return Ok(None);
        };
        let name = launcher.name;
        ensure!(!launcher.families.is_empty(), Distributed, "{name} does not start MPI programs; use mpirun or srun");
        Ok(Some(launcher))
    }

    /// Checks that `library` has found the job that this launcher started.
    pub(super) fn check(&self, library: &str, rank: usize, size: usize) -> Result<()> {
        let started = self.size.map_or_else(String::new, |size| format!(" of {size}"));
        ensure!(
            rank == self.rank && self.size.is_none_or(|expected| size == expected),
            Distributed,
            "{} started this process as rank {}{started}, but {library} sees rank {rank} of {size}. Use the mpirun \
             that came with that library, give srun the --mpi that it needs, or name another library in \
             TENSHAPE_MPI_LIBRARY",
            self.name,
            self.rank
        );
        Ok(())
    }
}

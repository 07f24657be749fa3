//! A process that a launcher has started never falls back to a world of one. These need no MPI.

use std::{env, process::Command};
use tenshape::distributed::World;

#[test]
#[ignore = "the other tests run it"]
fn print_the_world() {
    println!("{:?}", World::init());
}

#[track_caller]
fn assert_world_under(variables: &[(&str, &str)], words: &[&str]) {
    let mut program = env::var_os("TEST_EMULATOR").into_iter().chain([env::current_exe().unwrap().into()]);
    let mut child = Command::new(program.next().unwrap());
    child
        .args(program)
        .args(["print_the_world", "--ignored", "--nocapture"])
        .env_clear()
        .envs(variables.iter().copied());
    // The test program itself may need the loader's path.
    child.envs(env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH" || name == "PATH"));
    let printed = String::from_utf8(child.env("TENSHAPE_MPI_LIBRARY", "/missing/libmpi.so").output().unwrap().stdout);
    assert!(words.iter().all(|word| printed.as_ref().unwrap().contains(word)), "{printed:?}");
}

#[test]
fn a_launcher_without_its_library_is_an_error() {
    for (variables, launcher) in [
        (&[("OMPI_COMM_WORLD_RANK", "0"), ("OMPI_COMM_WORLD_SIZE", "2")][..], "Open MPI's mpirun"),
        (&[("PMI_RANK", "0"), ("PMI_SIZE", "2"), ("MPI_LOCALNRANKS", "2")], "MPICH's mpirun"),
        (&[("PMIX_RANK", "0")], "a PMIx launcher"),
        (&[("PMIX_RANK", "3"), ("SLURM_STEP_NUM_TASKS", "1")], "a PMIx launcher"),
        (&[("SLURM_PROCID", "1"), ("SLURM_STEP_NUM_TASKS", "2")], "Slurm's srun"),
    ] {
        assert_world_under(variables, &["Err(World::init", launcher, "library was not found", "TENSHAPE_MPI_LIBRARY"]);
    }
    let torchrun = [("TORCHELASTIC_RUN_ID", "a"), ("RANK", "0"), ("WORLD_SIZE", "2")];
    for outer in [&[][..], &[("PMIX_RANK", "0"), ("SLURM_STEP_NUM_TASKS", "1")]] {
        assert_world_under(&[&torchrun, outer].concat(), &["Err(", "use mpirun"]);
    }
}

#[test]
fn one_rank_needs_no_library() {
    // The second is the script of a Slurm job, which has the variables of the whole job but is one process.
    let one_task = [("SLURM_PROCID", "0"), ("SLURM_STEP_NUM_TASKS", "1")];
    for variables in [&[][..], &[("SLURM_PROCID", "0"), ("SLURM_NTASKS", "8")], &one_task] {
        assert_world_under(variables, &["Ok(World { rank: 0, size: 1 })"]);
    }
}

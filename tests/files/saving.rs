//! How a save replaces a file. Every format does it the same way.

use super::{Scratch, assert_refused};
use std::fs;
use tenshape::prelude::*;

#[test]
fn a_failed_save_leaves_the_old_file_and_nothing_else() {
    let scratch = Scratch::new("x.npy");
    assert_refused(ones![2, dtype = bf16].save_npy(scratch.holding(b"old")), &scratch.path, "NumPy has no bf16");
    assert_eq!((fs::read(&scratch.path).unwrap(), scratch.file_count()), (b"old".to_vec(), 1));

    for path in [&scratch.folder.path().join("no/such/x.npy"), scratch.folder.path()] {
        assert_refused(ones![2].save_npy(path), path, "os error");
    }
    assert_eq!(scratch.file_count(), 1);
}

#[test]
fn a_tensor_that_tracks_gradients_saves_its_values() {
    let scratch = Scratch::new("x.npy");
    ones![2, requires_grad = true].save_npy(&scratch.path).unwrap();
    assert_eq!(Tensor::<shape![2]>::load_npy(&scratch.path).unwrap(), ones![2]);
}

#[test]
fn readers_see_one_whole_file_while_others_save() {
    let scratch = Scratch::new("x.npy");
    zeros![50_000].save_npy(&scratch.path).unwrap();
    std::thread::scope(|scope| {
        for value in 1..=3 {
            let path = &scratch.path;
            scope.spawn(move || {
                for _ in 0..10 {
                    (ones![50_000] * value).save_npy(path).unwrap();
                    let seen = Tensor::<shape![50_000]>::load_npy(path).unwrap().to_vec();
                    assert!(seen.iter().all(|&other| other == seen[0]));
                }
            });
        }
    });
    assert_eq!(scratch.file_count(), 1);
}

#[cfg(unix)]
#[test]
fn links_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let scratch = Scratch::new("target.npy");
    let link = scratch.folder.path().join("link.npy");
    symlink("target.npy", &link).unwrap();
    zeros![2].save_npy(&link).unwrap();
    let ordinary = fs::File::create(scratch.folder.path().join("ordinary")).unwrap();
    assert_eq!(scratch.path.metadata().unwrap().permissions(), ordinary.metadata().unwrap().permissions());
    fs::set_permissions(&scratch.path, PermissionsExt::from_mode(0o640)).unwrap();

    ones![2].save_npy(&link).unwrap();
    assert!(link.is_symlink());
    assert_eq!(scratch.path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(Tensor::<shape![2]>::load_npy(&scratch.path).unwrap(), ones![2]);
}

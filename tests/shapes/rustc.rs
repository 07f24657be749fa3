//! Compiles programs against the build of tenshape that this test was linked with.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

/// One program, in a folder of its own under cargo's scratch space.
pub struct Program {
    folder: PathBuf,
}

impl Program {
    pub fn new(name: &str, source: &str) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("main.rs"), source).unwrap();
        Self { folder }
    }

    /// What `cargo check` would print. The program knows the library as `library`.
    pub fn check(&self, library: &str) -> String {
        self.compile(library, "metadata")
    }

    /// What `cargo build` would print.
    pub fn build(&self, library: &str) -> String {
        self.compile(library, "link")
    }

    /// Builds and runs the program, and fails the test unless both go without a word on stderr.
    #[track_caller]
    pub fn run(&self, library: &str) {
        assert_eq!(self.build(library), "", "in {}", self.folder.display());
        let mut words = env::var_os("TEST_EMULATOR").into_iter().chain([self.folder.join("main").into()]);
        let output = Command::new(words.next().unwrap()).args(words).output().unwrap();
        assert!(output.status.success(), "{}: {}", self.folder.display(), String::from_utf8_lossy(&output.stderr));
    }

    fn compile(&self, library: &str, emit: &str) -> String {
        let dependencies = env::current_exe().unwrap().parent().unwrap().to_owned();
        let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
            .current_dir(&self.folder)
            .args(["main.rs", "--edition=2024", "--emit", emit, "-L"])
            .arg(&dependencies)
            .arg(format!("--extern={library}={}", newest_library(&dependencies).display()))
            .output()
            .unwrap();
        String::from_utf8(output.stderr).unwrap()
    }
}

/// There is a build for each set of features that has been used. The newest is never stale.
fn newest_library(dependencies: &Path) -> PathBuf {
    let is_library = |name: &str| name.starts_with("libtenshape-") && name.ends_with(".rlib");
    let files = fs::read_dir(dependencies).unwrap().map(Result::unwrap);
    let libraries = files.filter(|file| {
        let name = file.file_name().to_string_lossy().into_owned();
        is_library(&name) && is_of_this_workspace(&dependencies.join(&name["lib".len()..]).with_extension("d"))
    });
    libraries.max_by_key(|file| file.metadata().unwrap().modified().unwrap()).expect("cargo built tenshape").path()
}

/// Another package may build into the same folder. It gives rustc absolute paths, which errors then show.
fn is_of_this_workspace(sources: &Path) -> bool {
    fs::read_to_string(sources).unwrap().lines().any(|line| Path::new(line) == Path::new("src/lib.rs:"))
}

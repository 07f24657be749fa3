//! Where NVIDIA's libraries may be installed, and under what names.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

/// One of NVIDIA's libraries.
pub(super) struct Component {
    /// Its name in error messages.
    pub(super) title: &'static str,
    /// Its wheels on PyPI, for CUDA 12 and 13.
    pub(super) packages: [&'static str; 2],
    pub(super) major: Major,
    stem: &'static str,
    /// What follows the major version in its name on Windows.
    dll_suffix: &'static str,
    /// The stem of a library that it loads by name. The loader does not always look for that in the same folder.
    dependency: Option<&'static str>,
    /// Its own folder in a wheel. From CUDA 13 on, the toolkit's libraries share a folder instead.
    wheel_folder: &'static str,
}

/// The major version in the name of a library's file.
#[derive(Clone, Copy)]
pub(super) enum Major {
    /// That of CUDA, less this much.
    CudaLess(i32),
    /// The library is no part of the toolkit.
    Own(i32),
}

pub(super) const NVRTC: Component = Component {
    title: "NVRTC",
    packages: ["nvidia-cuda-nvrtc-cu12", "nvidia-cuda-nvrtc"],
    major: Major::CudaLess(0),
    stem: "nvrtc",
    dll_suffix: "0_0",
    dependency: Some("nvrtc-builtins"),
    wheel_folder: "cuda_nvrtc",
};

pub(super) const CUBLAS_LT: Component = Component {
    title: "cuBLASLt",
    packages: ["nvidia-cublas-cu12", "nvidia-cublas"],
    major: Major::CudaLess(0),
    stem: "cublasLt",
    dll_suffix: "",
    dependency: None,
    wheel_folder: "cublas",
};

pub(super) const CUDNN: Component = Component {
    title: "cuDNN",
    packages: ["nvidia-cudnn-cu12", "nvidia-cudnn-cu13"],
    major: Major::Own(9),
    stem: "cudnn",
    dll_suffix: "",
    dependency: Some("cudnn_graph"),
    wheel_folder: "cudnn",
};

#[cfg(feature = "fft")]
pub(super) const CUFFT: Component = Component {
    title: "cuFFT",
    packages: ["nvidia-cufft-cu12", "nvidia-cufft"],
    major: Major::CudaLess(1),
    stem: "cufft",
    dll_suffix: "",
    dependency: None,
    wheel_folder: "cufft",
};

#[cfg(feature = "linalg")]
pub(super) const CUBLAS: Component = Component {
    title: "cuBLAS",
    packages: ["nvidia-cublas-cu12", "nvidia-cublas"],
    major: Major::CudaLess(0),
    stem: "cublas",
    dll_suffix: "",
    dependency: None,
    wheel_folder: "cublas",
};

#[cfg(feature = "linalg")]
pub(super) const CUSOLVER: Component = Component {
    title: "cuSOLVER",
    packages: ["nvidia-cusolver-cu12", "nvidia-cusolver"],
    major: Major::CudaLess(1),
    stem: "cusolver",
    dll_suffix: "",
    dependency: None,
    wheel_folder: "cusolver",
};

#[cfg(feature = "distributed")]
pub(super) const NCCL: Component = Component {
    title: "NCCL",
    packages: ["nvidia-nccl-cu12", "nvidia-nccl-cu13"],
    major: Major::Own(2),
    stem: "nccl",
    dll_suffix: "",
    dependency: None,
    wheel_folder: "nccl",
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Platform {
    Unix,
    Windows,
}

/// A file to try.
pub(super) struct Candidate {
    /// A path, or a bare name for the system's loader to find.
    pub(super) file: PathBuf,
    /// The files beside it that must be loaded first.
    pub(super) dependencies: Vec<PathBuf>,
}

/// A search for one component.
pub(super) struct Search<'a> {
    pub(super) component: &'a Component,
    pub(super) platform: Platform,
    /// The major versions of CUDA to look for, in order of preference.
    pub(super) majors: &'a [i32],
    /// The program or the Python extension that this code is in.
    pub(super) own_file: Option<PathBuf>,
    /// Returns the folders that an environment variable lists.
    pub(super) variable: &'a dyn Fn(&str) -> Vec<PathBuf>,
}

/// The folders that the environment variable `name` lists. Relative ones are skipped, so that code is never loaded from
/// the working directory by accident.
pub(super) fn variable(name: &str) -> Vec<PathBuf> {
    env::split_paths(&env::var_os(name).unwrap_or_default()).filter(|folder| folder.is_absolute()).collect()
}

impl Search<'_> {
    /// The variable in which users list the folders to search first.
    pub(super) fn path_variable(&self) -> &'static str {
        if self.platform == Platform::Windows { "PATH" } else { "LD_LIBRARY_PATH" }
    }

    /// The major versions that the file's name may have, in order of preference.
    pub(super) fn file_majors(&self) -> Vec<i32> {
        match self.component.major {
            Major::CudaLess(lag) => self.majors.iter().map(|cuda| cuda - lag).collect(),
            Major::Own(major) => vec![major],
        }
    }

    /// The library's possible file names, each with the prefix of its dependency's name. The unversioned name is last,
    /// since it could be any version.
    pub(super) fn names(&self) -> Vec<(String, Option<String>)> {
        let Component { stem, dll_suffix, dependency, .. } = self.component;
        let on_unix = |ending: &str| (format!("lib{stem}{ending}"), dependency.map(|it| format!("lib{it}{ending}")));
        let versioned = |major| match self.platform {
            Platform::Unix => on_unix(&format!(".so.{major}")),
            Platform::Windows => {
                (format!("{stem}64_{major}{dll_suffix}.dll"), dependency.map(|it| format!("{it}64_{major}")))
            }
        };
        let plain = (self.platform == Platform::Unix).then(|| on_unix(".so"));
        self.file_majors().into_iter().map(versioned).chain(plain).collect()
    }

    /// The files to try, in order: the user's search path, Python's packages, a toolkit, and the loader's own search.
    pub(super) fn candidates(&self) -> Vec<Candidate> {
        let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().flat_map(self.variable);
        let toolkits = toolkits.flat_map(|toolkit| self.binaries_of(&toolkit));
        let folders = (self.variable)(self.path_variable()).into_iter().chain(self.python_folders()).chain(toolkits);
        let by_name = self.names().into_iter().map(|(name, _)| Candidate { file: name.into(), dependencies: vec![] });
        let usual_toolkit = self.found_in(Path::new("/usr/local/cuda/lib64"));
        folders.flat_map(|folder| self.found_in(&folder)).chain(by_name).chain(usual_toolkit).collect()
    }

    fn found_in(&self, folder: &Path) -> Vec<Candidate> {
        let present = self.names().into_iter().filter(|(name, _)| folder.join(name).is_file());
        let candidate = |(name, dependency): (String, Option<String>)| Candidate {
            file: folder.join(name),
            dependencies: dependency.map_or_else(Vec::new, |prefix| entries(folder, &prefix)),
        };
        present.map(candidate).collect()
    }

    /// Where pip and conda put the component, in each installation of Python that can be found without running one.
    fn python_folders(&self) -> Vec<PathBuf> {
        let variable = self.variable;
        let mut sites =
            Vec::from_iter(self.own_file.iter().flat_map(|file| file.ancestors().skip(1)).map(PathBuf::from));
        sites.retain(|folder| folder.ends_with("site-packages") || folder.ends_with("dist-packages"));
        sites.extend(variable("PYTHONPATH"));

        // An installation's programs are in its `bin` or `Scripts`, or on Windows in its own folder.
        let on_path =
            variable("PATH").into_iter().flat_map(|folder| [folder.parent().map(PathBuf::from), Some(folder)]);
        let of_user = variable("HOME").into_iter().map(|home| home.join(".local"));
        let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().flat_map(variable);
        for prefix in active.chain(on_path.flatten()).chain(of_user) {
            let libraries = match self.platform {
                Platform::Unix => entries(&prefix.join("lib"), "python3"),
                Platform::Windows => vec![prefix.join("Lib")],
            };
            sites
                .extend(libraries.iter().flat_map(|lib| ["site-packages", "dist-packages"].map(|site| lib.join(site))));
        }

        let mut folders = Vec::new();
        for site in sites.iter().filter(|site| site.is_dir()) {
            let wheels =
                self.majors.iter().map(|major| format!("cu{major}")).chain([self.component.wheel_folder.into()]);
            folders.extend(wheels.flat_map(|wheel| self.binaries_of(&site.join("nvidia").join(wheel))));
            // On Windows, PyTorch's own wheel holds the libraries.
            folders.push(site.join("torch").join("lib"));
        }
        let conda = |prefix: PathBuf| if self.platform == Platform::Windows { prefix.join("Library") } else { prefix };
        folders.extend(variable("CONDA_PREFIX").into_iter().flat_map(|prefix| self.binaries_of(&conda(prefix))));
        folders
    }

    /// The folders in which a toolkit or a wheel keeps its libraries.
    fn binaries_of(&self, root: &Path) -> Vec<PathBuf> {
        match self.platform {
            Platform::Unix => vec![root.join("lib64"), root.join("lib")],
            Platform::Windows => vec![root.join("bin").join("x86_64"), root.join("bin").join("x64"), root.join("bin")],
        }
    }
}

/// The entries of `folder` whose names start with `prefix`, sorted by name.
fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut found = Vec::from_iter(all.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)));
    found.sort_by_key(fs::DirEntry::file_name);
    found.iter().map(fs::DirEntry::path).collect()
}

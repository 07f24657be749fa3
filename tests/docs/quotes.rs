//! The errors, code and paths that the docs quote are real.

use crate::{blocks, files, path, read, rustc::Program};

/// An error without the names of files.
fn wording(error: &str) -> String {
    error.lines().filter(|line| !line.trim_start().starts_with("-->")).flat_map(|line| [line, "\n"]).collect()
}

#[test]
fn the_readme_quotes_the_error_of_its_own_example() {
    let readme = read("README.md");
    let mistake = blocks(&readme, "rust")[0].replace(".t()", "");
    let error = Program::new("readme", &mistake).check("tenshape").replace("--> main.rs", "--> src/main.rs");
    assert!(error.starts_with(blocks(&readme, "text")[0]), "{error}");
}

#[test]
fn the_guide_quotes_recorded_errors() {
    let recorded = Vec::from_iter(files("tests/ui", "stderr").iter().map(|file| wording(&read(file))));
    let guide = String::from_iter(files("src/guide", "md").iter().map(read));
    let quotes = Vec::from_iter(blocks(&guide, "text").into_iter().filter(|block| block.starts_with("error")));
    assert!(!quotes.is_empty());
    for quote in quotes {
        assert!(recorded.iter().any(|error| error.starts_with(&wording(quote))), "not in tests/ui:\n{quote}");
    }
}

/// A block that cannot be a doc test is marked `rs`, and is part of a file that is compiled.
#[test]
fn excerpts_are_in_the_source() {
    let unindented = |code: &str| String::from_iter(code.lines().flat_map(|line| [line.trim(), "\n"]));
    for (page, source) in [
        ("src/guide/interop.md", "python-example/src/lib.rs"),
        ("ARCHITECTURE.md", "tensor-core/src/scalar/table/analytic.rs"),
        ("CONTRIBUTING.md", "tests/runtime/table/basic.rs"),
    ] {
        let code = unindented(&read(source));
        assert!(blocks(&read(page), "rs").iter().any(|block| code.contains(&unindented(block))), "{page}, {source}");
    }
}

#[test]
fn links_lead_to_files() {
    let pages = ["README.md", "ARCHITECTURE.md", "CONTRIBUTING.md"].map(path);
    for page in pages.into_iter().chain(files("docs", "md")) {
        for link in read(&page).split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            assert!(link.contains("://") || page.with_file_name(link).exists(), "{link} in {}", page.display());
        }
    }
}

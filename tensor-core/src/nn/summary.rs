//! A model as a table.

use std::fmt::Write;

use super::part::Found;

/// One module.
struct Row {
    path: String,
    type_name: &'static str,
    /// Its own parameters and settings.
    details: Vec<String>,
    /// With those of the modules inside it.
    parameters: usize,
}

#[derive(Default)]
pub(super) struct Summary {
    rows: Vec<Row>,
    parameters: usize,
    trainable: usize,
}

impl Summary {
    pub(super) fn add(&mut self, path: &str, found: Found<'_>) {
        let (detail, parameters) = match found {
            // A flattened module is a part of the one around it.
            Found::Module(_) if self.rows.iter().any(|row| row.path == path) => return,
            Found::Module(type_name) => {
                return self.rows.push(Row { path: path.into(), type_name, details: Vec::new(), parameters: 0 });
            }
            Found::Setting(value) => (format!("={value:?}"), 0),
            Found::Buffer(_) => return,
            Found::Parameter(parameter) => {
                self.trainable += if parameter.requires_grad() { parameter.numel() } else { 0 };
                let frozen = if parameter.requires_grad() { "" } else { " (frozen)" };
                (format!(" {:?}{frozen}", parameter.size()), parameter.numel())
            }
        };
        self.parameters += parameters;
        let mut detail = Some(detail);
        for row in self.rows.iter_mut().rev() {
            if let Some(name) = name_within(&row.path, path) {
                row.parameters += parameters;
                row.details.extend(detail.take().map(|detail| format!("{name}{detail}")));
            }
        }
    }

    pub(super) fn table(&self) -> String {
        let header = ["Name", "Module", "Parameters", ""].map(String::from);
        let cells =
            |row: &Row| [row.path.clone(), row.type_name.into(), grouped(row.parameters), row.details.join(", ")];
        let lines = Vec::from_iter([header].into_iter().chain(self.rows.iter().map(cells)));
        let [names, types, counts] =
            [0, 1, 2].map(|column| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0));
        let mut table = String::new();
        for [name, type_name, count, details] in lines {
            let line = format!("{name:names$}  {type_name:types$}  {count:>counts$}  {details}");
            writeln!(table, "{}", line.trim_end()).expect("a string takes any text");
        }
        table + &format!("{} parameters, of which {} are trainable", grouped(self.parameters), grouped(self.trainable))
    }
}

/// What is left of `path` inside the module at `outer`, if it is inside.
fn name_within<'a>(outer: &str, path: &'a str) -> Option<&'a str> {
    if outer.is_empty() { Some(path) } else { path.strip_prefix(outer)?.strip_prefix('.') }
}

/// As `101,770`.
fn grouped(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

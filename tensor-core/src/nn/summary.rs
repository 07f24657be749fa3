//! The table that `Module::summary` returns.

use std::{collections::HashMap, fmt::Write};

use super::part::Found;
use tenshape_macros::on_demand;

/// One module.
struct Row {
    path: String,
    type_name: &'static str,
    /// Its own parameters and settings.
    details: Vec<String>,
    /// The number of parameters, including those of its submodules.
    parameters: usize,
}

#[derive(Default)]
pub(super) struct Summary {
    rows: Vec<Row>,
    row_by_path: HashMap<String, usize>,
    parameters: usize,
    trainable: usize,
}

#[on_demand]
impl Summary {
    pub(super) fn add(&mut self, path: &str, found: Found<'_>) {
        let (detail, parameters) = match found {
            // A flattened module shares its parent's row.
            Found::Module(_) if self.row_by_path.contains_key(path) => return,
            Found::Module(type_name) => {
                self.row_by_path.insert(path.into(), self.rows.len());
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
        for (outer, name) in splits(path) {
            if let Some(&row) = self.row_by_path.get(outer) {
                let row = &mut self.rows[row];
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

/// Splits `path` at each dot into a possible parent module and the rest, innermost parent first.
#[on_demand]
fn splits(path: &str) -> impl Iterator<Item = (&str, &str)> {
    path.rmatch_indices('.').map(|(dot, _)| (&path[..dot], &path[dot + 1..])).chain([("", path)])
}

/// Formats `number` with thousands separators: `101,770`.
#[on_demand]
fn grouped(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

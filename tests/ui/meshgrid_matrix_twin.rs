use tenshape::prelude::*;

pub fn main() {
    let [rows, columns] = Tensor::meshgrid((&arange!(2), &tensor![0, 1]));
    println!("{rows} {columns}");
}

//! What the programs share: reading data, weights and images, and their manners on the command line.

pub mod chat;
pub mod cli;
pub mod fashion_mnist;
pub mod gpt2;
pub mod hub;
pub mod memory;
pub mod plot;
pub mod preprocess;
pub mod resnet;
pub mod source;
pub mod tokenizer;

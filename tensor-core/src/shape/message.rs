//! The text of the errors that stop `cargo build`.

use super::size::Kind;

/// Text built at compile time, where `format!` cannot run. It has room for two shapes of eight 15-digit sizes.
pub struct Message {
    bytes: [u8; 512],
    length: usize,
}

impl Message {
    pub const fn cannot(action: &str) -> Self {
        let mut message = Self { bytes: [0; 512], length: 0 };
        message.text("cannot ").text(action);
        message
    }

    #[track_caller]
    pub const fn fail(&mut self, cause: &str) -> ! {
        self.text(": ").text(cause);
        match str::from_utf8(self.bytes.split_at(self.length).0) {
            Ok(message) => panic!("{}", message),
            Err(_) => unreachable!(),
        }
    }

    pub const fn text(&mut self, text: &str) -> &mut Self {
        self.bytes.split_at_mut(self.length).1.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
        self.length += text.len();
        self
    }

    pub const fn number(&mut self, number: usize) -> &mut Self {
        if number >= 10 {
            self.number(number / 10);
        }
        self.bytes[self.length] = b'0' + (number % 10) as u8;
        self.length += 1;
        self
    }

    /// Writes a size as `shape!` takes it.
    pub const fn size(&mut self, size: Kind) -> &mut Self {
        match size {
            Kind::Fixed(size) => self.number(size),
            Kind::Name(_, name) => self.text(name),
            Kind::Times(left, right) => self.size(*left).text(" * ").size(*right),
            Kind::Any => self.text("usize"),
            Kind::Inferred => self.text("-1"),
        }
    }

    pub const fn shape(&mut self, mut kinds: &[Kind]) -> &mut Self {
        self.text("[");
        while let [first, rest @ ..] = kinds {
            match first.fixed() {
                Some(size) => self.number(size),
                None => self.text(if let Kind::Inferred = first { "-1" } else { "_" }),
            }
            .text(if rest.is_empty() { "" } else { ", " });
            kinds = rest;
        }
        self.text("]")
    }
}

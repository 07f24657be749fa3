//! Damages a file in every place, and reads it within the caps.

use super::{Scratch, caps::capped};
use std::path::Path;

/// Checks that every truncation of a good file is refused, and that no changed byte causes a panic or passes a cap.
pub fn survives_damage<T>(good: &[u8], load: impl Fn(&Path) -> tenshape::Result<T>) {
    let scratch = Scratch::new("damaged");
    assert!(load(scratch.holding(good)).is_ok());
    for position in 0..good.len() {
        super::assert_refused(capped(|| load(scratch.holding(&good[..position]))), &scratch.path, "");
        for byte in [0, b'9', b'(', 0x7f, 0xff] {
            let mut bytes = good.to_vec();
            bytes[position] = byte;
            if let outcome @ Err(_) = capped(|| load(scratch.holding(&bytes))) {
                super::assert_refused(outcome, &scratch.path, "");
            }
        }
    }
}

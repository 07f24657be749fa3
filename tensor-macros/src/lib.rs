//! The procedural macros of tenshape. Depend on `tenshape` instead.

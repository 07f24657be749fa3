//! The shape types and runtime of tenshape. Depend on `tenshape` instead.

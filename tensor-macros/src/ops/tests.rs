//! Seeded property tests of the parsers.

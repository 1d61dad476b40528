//! `qlive data import` and `qlive data show`.

//! The console, in a real browser and over plain HTTP, and the catalogue behind it.

mod actions;
mod browser;
mod catalogue;
mod experiments;
mod exports;
mod lists;
mod reading;
mod safety;
pub mod shop;

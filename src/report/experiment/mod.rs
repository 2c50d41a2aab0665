//! The depth experiment, as the command line and the console show it.

mod outcome;
mod status;

pub use outcome::*;
pub use status::*;

//! What the tests share.

pub mod archives;
pub mod fakes;
pub mod hub;
pub mod images;
pub mod mirror;
pub mod mock;
pub mod packages;
pub mod postgres;
pub mod processes;
pub mod registry;
pub mod site;

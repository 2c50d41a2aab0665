//! Spreads the work over many machines, through PostgreSQL. The home box's data file still decides everything.
//!
//! On the home box, a [`Dispatcher`] hands leases out and takes results in. On a worker, a [`FleetQueue`] stands where
//! the local queue otherwise does.

mod cache;
mod dispatcher;
mod intake;
mod membership;
mod outfit;
mod queue;
mod shared;

pub use dispatcher::{Dispatcher, Home};
pub use membership::Membership;
pub use outfit::outfit_of;
pub use queue::FleetQueue;

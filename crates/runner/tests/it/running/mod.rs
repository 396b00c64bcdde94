//! Scheduling, faults, journalling, sharding and stress.

mod devices;
mod faults;
mod journal;
mod order;
mod rig;
mod runners;
mod shard;
mod stress;

//! Finds AMD GPUs and the code that they can run.
//!
//! [`Probe`] describes the [`Machine`], [`device_code`] says what a program was compiled for, and
//! [`TargetId`] decides whether the two fit.
//!
//! ```
//! use rocsift_gpu_detect::TargetId;
//!
//! let mi300x: TargetId = "gfx942:sramecc+:xnack-".parse()?;
//! assert!("gfx9-4-generic".parse::<TargetId>()?.runs_on(&mi300x));
//! assert!(!"gfx942:xnack+".parse::<TargetId>()?.runs_on(&mi300x));
//! # Ok::<(), rocsift_gpu_detect::TargetError>(())
//! ```

mod catalog;
mod fatbin;
mod gpu;
mod machine;
mod pattern;
mod probe;
mod target;
mod visibility;

pub use fatbin::{DeviceCode, DeviceCodeError, device_code, device_code_from_bytes};
pub use gpu::Gpu;
pub use machine::Machine;
pub use pattern::ArchPattern;
pub use probe::{Probe, ProbeError};
pub use target::{TargetError, TargetId};

//! Damaged files, full disks and failing ones.

mod alone;
mod devices;
mod harm;
mod holdings;
mod minority;

//! The simulator: one event loop over services, their traffic and their nodes.
//!
//! The simulator opens no file, reads no clock, and knows nothing of any platform. Start reading at `world.rs`.

mod bins;
mod bottleneck;
mod call_group;
mod cloud_api;
mod cluster;
mod cluster_loop;
mod connection_pools;
mod couplings;
pub(crate) mod engine;
mod flow;
mod loss_timer;
mod noise;
mod request;
mod service;
pub(crate) mod settling;
pub(crate) mod simulation;
mod stream_job;
mod topology;
mod traffic;
mod world;

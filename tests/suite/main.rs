//! Tests through the library and the command line, on files such as a user would write.

mod bad_input;
mod closed_forms;
mod generate;
mod hpa_recordings;
mod hpa_reports;
mod lab;
mod lessons;
mod loads;
mod manifests;
mod metrics;
mod outage_lessons;
mod outages;
mod outputs;
mod plant;
mod policies;
mod pool_lessons;
mod pools;
mod properties;
mod reference;
mod request_engine;
mod theory;
mod traces;

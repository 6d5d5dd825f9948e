//! Parses a file into a tree of values with source locations, and reads typed keys from it, for every format's reader.

pub(crate) mod dates;
pub(crate) mod difference;
pub(crate) mod explore;
pub(crate) mod file;
pub(crate) mod json_schema;
pub(crate) mod keys;
pub(crate) mod names;
pub(crate) mod node;
pub(crate) mod notes;
pub(crate) mod overrides;
pub(crate) mod read;
pub(crate) mod table;
pub(crate) mod value;
pub(crate) mod yaml;

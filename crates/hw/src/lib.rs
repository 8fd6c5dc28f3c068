//! Encodes and decodes GPU methods, ring entries and launch descriptors.

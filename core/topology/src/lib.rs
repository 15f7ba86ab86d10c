//! Fabrics as files and specs: read, write, generate.

mod log;
mod message;

//! Three plugins in one library.

mod census;
mod journal;
#[cfg(test)]
mod tests;
mod tree;

rsm_plugin::export!(census::PLUGIN, journal::PLUGIN, tree::PLUGIN);

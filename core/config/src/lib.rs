//! Options, partitions, QoS policy and the other files that operators write.

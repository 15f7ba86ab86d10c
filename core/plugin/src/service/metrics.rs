use std::ffi::CString;

use crate::abi::{RsmMetrics, RsmOption};
use crate::bridge::{Growable, c_string};

/// A page of Prometheus metrics. A name that Prometheus would refuse fails this service's part.
pub struct Metrics(RsmMetrics);

/// The labels of a series. Make them once to use them in many metrics.
#[derive(Default)]
pub struct Labels {
    raw: Vec<RsmOption>,
    _strings: Vec<[CString; 2]>,
}

// SAFETY: the pointers are into strings that it owns, and never changes.
unsafe impl Send for Labels {}

impl Labels {
    /// Names and values. The host escapes the values.
    pub fn new(pairs: &[(&str, &str)]) -> Self {
        let strings = pairs.iter().map(|&pair| <[_; 2]>::from(pair).map(c_string));
        let strings = Vec::from_iter(strings);
        let raw = strings.iter().map(|[key, value]| RsmOption {
            key: key.as_ptr(),
            value: value.as_ptr(),
        });
        Self {
            raw: raw.collect(),
            _strings: strings,
        }
    }
}

impl Metrics {
    /// # Safety
    /// `raw` keeps the contract of [`RsmMetrics`] while the result lives.
    pub(crate) unsafe fn from_raw(raw: *const RsmMetrics) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { RsmMetrics::read(raw) })
    }

    /// Begins a metric. A name that ends in `_total` is a counter's, and any other a gauge's.
    pub fn family(&mut self, name: &str, help: &str) -> &mut Self {
        if let Some(family) = self.0.family {
            let (name, help) = (c_string(name), c_string(help));
            // SAFETY: the table is lent for the callback, and both strings outlive the call.
            unsafe { family(self.0.context, name.as_ptr(), help.as_ptr()) }
        }
        self
    }

    /// Adds a series to the metric that was begun last.
    #[inline]
    pub fn sample(&mut self, labels: &Labels, value: f64) -> &mut Self {
        if let Some(sample) = self.0.sample {
            // SAFETY: the table is lent for the callback, and the labels outlive the call.
            unsafe { sample(self.0.context, labels.raw.as_ptr(), labels.raw.len(), value) }
        }
        self
    }
}

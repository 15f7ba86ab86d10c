//! opensm.conf and the lists of nodes. What `-c` writes must read back as the same options.
#![no_main]

use rsm_config::{Config, Policy, Texts};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    let config = match Config::parse(&text) {
        Ok(config) => config,
        Err(error) => {
            assert!(
                !error
                    .to_string()
                    .contains(|c: char| c.is_control() && c != '\n')
            );
            return;
        }
    };
    // A value that itself starts with a quote or a divider is one that `Config::write` refuses.
    let is_writable = |(_, value): (_, String)| {
        !value.is_empty() && value == value.trim() && !value.starts_with(['"', '\'', '=', ':'])
    };
    if config.changed_options().all(is_writable) {
        let read_back = Config::parse(&config.to_text()).unwrap();
        assert!(read_back.changed_options().eq(config.changed_options()));
        let keys = |config: &Config| (config.m_key, config.sm_key, config.sa_key);
        assert_eq!(keys(&read_back), keys(&config));
    }

    let texts = Texts {
        node_names: &text,
        root_guids: &text,
        ..Texts::default()
    };
    let config = Policy::from_texts(config, &texts).unwrap().config;
    let lease = u32::from(config.m_key_lease_period);
    assert!(
        config.m_key.unwrap_or_default().expose() == 0
            || lease == 0
            || (1..lease).contains(&config.sweep_interval)
    );
});

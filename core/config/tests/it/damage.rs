//! The same files as other editors save them, and as accidents leave them.

use crate::{OPTIONS, PARTITIONS, QOS_POLICY, host, load};

#[test]
fn line_ends_and_spacing_change_nothing() {
    let clean = load(OPTIONS, PARTITIONS, QOS_POLICY).unwrap();
    let changes: [fn(&str) -> String; 7] = [
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', "\r"),
        |text| text.replace('\n', " \t\n\n\t"),
        |text| format!("\u{feff}{text}"),
        |text| text.trim_end().to_owned(),
        |text| text.replace(',', " , ").replace('=', "\t= "),
        |text| text.replace(" 0x", "\u{a0}0X").replace(", ", ","),
    ];
    for (index, change) in changes.iter().enumerate() {
        let saved = load(&change(OPTIONS), &change(PARTITIONS), &change(QOS_POLICY));
        assert_eq!(saved.as_ref(), Ok(&clean), "change {index}");
    }
}

#[test]
fn letter_case_changes_only_names_unless_opensm_would_read_another_thing() {
    let clean = load(OPTIONS, PARTITIONS, QOS_POLICY).unwrap();
    assert!(load(&OPTIONS.to_uppercase(), "", "").is_err());
    assert!(load("", &PARTITIONS.to_uppercase(), "").is_err());
    for change in [str::to_uppercase, str::to_lowercase] {
        let words = [
            "ALL_SWITCHES",
            "ALL_ROUTERS",
            "ALL_CAS",
            "ALL",
            "SELF",
            "mgid",
            "limi",
            "ff12",
            "0x",
        ];
        let partitions = words.iter().fold(PARTITIONS.to_owned(), |text, word| {
            text.replace(word, &change(word))
        });
        let saved = load(OPTIONS, &partitions, &change(QOS_POLICY)).unwrap();
        assert_eq!(saved.findings, []);
        assert_eq!(
            (saved.groups(), saved.qos_rule_count()),
            (clean.groups(), clean.qos_rule_count())
        );
        assert!(
            (0x100..0x110)
                .map(host)
                .all(|port| saved.keys_for(&port) == clean.keys_for(&port))
        );
    }
}

#[test]
fn a_file_cut_inside_a_partition_is_refused_or_warned_of() {
    let start = PARTITIONS.find("Default").unwrap();
    for end in start + 1..PARTITIONS.len() {
        let cut = &PARTITIONS[..end];
        let is_quiet = load("qos TRUE", cut, "").is_ok_and(|policy| policy.findings.is_empty());
        assert_eq!(is_quiet, cut.trim_end().ends_with(';'), "{cut}");
    }
}

#[test]
fn random_damage_gives_a_policy_or_an_error_with_a_place() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut refused = 0;
    for round in 0..600 {
        let mut texts = [OPTIONS, PARTITIONS, QOS_POLICY].map(str::to_owned);
        let text = &mut texts[round % 3];
        let start = random.usize(..text.len() - 8);
        let insert = random.choice([
            "",
            "é",
            ":",
            ";",
            "=",
            ",",
            "\n",
            "-",
            "#",
            "99999999999999999999",
        ]);
        text.replace_range(start..start + random.usize(..8), insert.unwrap());
        if let Err(error) = load(&texts[0], &texts[1], &texts[2]) {
            refused += 1;
            assert!(error.to_string().contains(".conf:"), "{error}");
        }
    }
    assert!((100..600).contains(&refused), "{refused}");
}

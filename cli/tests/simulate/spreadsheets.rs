//! A trace as spreadsheets save it gives the same figures, or a message that names the cause.

use serde_json::Value;

use super::{HEADER, json, run, says};

const PLAIN: &str = "timestamp,duration,num_gpus,queue\n\
                     2024-01-31 23:00:00,7200.5,8,a\n\
                     2024-02-01 00:30:00,60,8,b\n";

#[test]
fn other_spellings_give_the_same_figures() {
    let dated = |first: &str, second: &str| {
        PLAIN.replace("2024-01-31 23:00:00", first).replace("2024-02-01 00:30:00", second)
    };
    let expected = &json(PLAIN, &["--nodes", "1"])["baseline"];
    for variant in [
        format!("\u{feff}{}", PLAIN.replace('\n', "\r\n")),
        PLAIN.replace('\n', "\r"),
        PLAIN.replace(',', "\t").to_uppercase(),
        PLAIN.replace(',', " ; ").replace("7200.5", "7.200,5"),
        PLAIN.replace("7200.5", "\"7,200.50\"").replace(",60,", ",0:01:00,"),
        format!("Jobs, by timestamp\n\n{}", PLAIN.replace('\n', ",\n,,,\n\n")),
        PLAIN.replace("num_gpus,queue", "Num GPUs,Cluster"),
        dated("2024-01-31T23:00:00Z", "2024-02-01T02:30:00+02:00"),
        dated("31.01.2024 23:00", "01.02.2024 00:30"),
        dated("31/01/2024 23:00", "01/02/2024 00:30"),
        dated("1/31/24 11:00 PM", "2/1/24 12:30:00 AM"),
        dated("31-Jan-2024 23:00", "\"February 1, 2024 00:30\""),
        dated("1706742000", "1706747400.0"),
    ] {
        assert_eq!(&json(&variant, &["--nodes", "1"])["baseline"], expected, "{variant}");
    }
}

#[test]
fn what_has_two_readings_or_none_is_refused_with_its_line() {
    for (rows, words) in [
        ("01/02/2024,1,1,a", ":2: timestamp \"01/02/2024\" may begin with the day or the month"),
        ("13/02/2024,1,1,a\n02/13/2024,1,1,a", ":3: timestamp \"02/13/2024\" is spelled unlike"),
        ("45322.5,1,1,a", "may be seconds or a date"),
        ("20240131,1,1,a", "may be seconds or a date"),
        ("1706742000000,1,1,a", "must be seconds from 0"),
        ("2024-02-30,1,1,a", "is not a date"),
        ("0,\"1,234\",1,a", "may have decimals or thousands"),
        ("0,1:30,1,a", "duration \"1:30\" is not seconds or [DAYS-]HH:MM:SS"),
        ("0,NaN,1,a", "is not seconds"),
        ("0,-1,1,a", "must be seconds from 0"),
        ("\r\n\r\n0,1,0.5,a", ":4: num_gpus \"0.5\" must be a whole number"),
        ("0,1,234,1,a", "the row has 5 cells and the header 4"),
        ("0,1,1", "the row has 3 cells"),
        ("0,1,1,\"a\n0,1,1,b", "a quotation mark is not closed"),
        ("0,1,1,a\u{1b}", "must be one line"),
        ("", "there is no job"),
    ] {
        says(format!("{HEADER}{rows}\n"), &[], 2, words);
    }
    says("", &[], 2, "there is no header");
    says("timestamp,minutes,gpus\n", &[], 2, ":1: the header has no column duration");
    says("timestamp,duration,gpus,GPUs\n", &[], 2, "the column gpus twice");
    says(*b"a\ncaf\xe9", &[], 2, ":2: the text is not UTF-8");
    says(*b"\xff\xfet\0x", &[], 2, ":1: the text is not UTF-16LE");
}

#[test]
fn utf_16_gives_the_same_figures() {
    let expected = &json(PLAIN, &["--nodes", "1"])["baseline"];
    let marked = format!("\u{feff}{}", PLAIN.replace('\n', "\r\n"));
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let saved: Vec<u8> = marked.encode_utf16().flat_map(order).collect();
        let (_, out) = run(saved, &["--nodes", "1", "--json"]);
        assert_eq!(&serde_json::from_str::<Value>(&out).unwrap()["baseline"], expected);
    }
}

#[test]
fn stray_quotation_marks_lose_no_row() {
    for (text, line) in [
        ("timestamp,duration,gpus,note\n0,1,1,\"a\n0,1,1,b\n0,1,1,c\n0,1,1,\"d\n0,1,1,e", 2),
        ("timestamp,duration,gpus,note\n0,1,1,a\n\n0,1,1,\"\n0,1,1,\"\n", 4),
        ("note,timestamp,duration,gpus\n\"a,0,1,1\n\"b,0,1,1\n", 2),
        ("timestamp;duration;gpus;\"note\n0;1;1;a\"\n0;1;1;b\n", 1),
    ] {
        says(text, &[], 2, &format!(":{line}: a quotation mark is not closed"));
    }
    let expected = &json("timestamp,duration,gpus\n0,1,1\n5,1,1\n", &[])["baseline"];
    for text in [
        "timestamp,duration,gpus,note\n0,1,1,\"one, two\nthree, four, five, six\"\n5,1,1,a",
        "\"a\nnote\",timestamp,duration,gpus\n\"one\ntwo\",0,1,1\n,5,1,1\n",
    ] {
        assert_eq!(&json(text, &[])["baseline"], expected, "{text}");
    }
}

//! What must hold for every format.

use quick_xml::Reader;
use quick_xml::events::Event as XmlEvent;

use super::*;
use crate::model::verdict::Verdict;
use crate::report::examples::{self, HOSTILE};
use crate::report::{Report, json, merge, parse};

const COLOURED: Text = Text { colour: true, ..Text::VERBOSE };

#[test]
fn a_pass_on_several_clusters_gives_the_shares_of_each() {
    insta::assert_snapshot!(text(&examples::passing()));
}

#[test]
fn a_failure_explains_itself_in_text() {
    insta::assert_snapshot!(text(&examples::failing()));
}

#[test]
fn verbose_text_has_every_column_and_still_ends_with_the_reasons() {
    insta::assert_snapshot!(Text::VERBOSE.report(&examples::rolled_back()));
}

#[test]
fn a_failure_explains_itself_in_markdown() {
    insta::assert_snapshot!(markdown(&examples::failing()));
}

#[test]
fn every_format_shows_the_rollback_the_last_lines_and_a_name_with_a_slash() {
    let report = examples::rolled_back();
    for output in [text(&report), markdown(&report), junit(&report), html(&report)] {
        for phrase in ["helm rollback shop", "traffic did not recover", "Error: UPGRADE FAILED", "eu/cart"] {
            assert!(output.contains(phrase), "no {phrase} in {output}");
        }
    }
    assert!(junit(&report).contains(r#"<testcase name="eu/cart" classname="rollcheck.rollback""#));
}

#[test]
fn colour_changes_nothing_but_the_colour() {
    let coloured = COLOURED.report(&examples::failing());
    assert!(coloured.contains("\x1b[1;31mFAIL\x1b[0m member2"));
    let colours = regex::Regex::new("\x1b\\[[0-9;]+m").unwrap();
    assert_eq!(colours.replace_all(&coloured, ""), Text::VERBOSE.report(&examples::failing()));
}

#[test]
fn no_format_lets_a_control_character_through() {
    let report = examples::hostile();
    for output in [
        text(&report),
        Text::VERBOSE.report(&report),
        markdown(&report),
        junit(&report),
        html(&report),
        json(&report),
    ] {
        assert!(output.contains("script"));
        let acting = output.chars().find(|&seen| seen != '\n' && (seen.is_control() || seen == '\u{202e}'));
        assert_eq!(acting, None, "in {output}");
        assert!(!output.contains("]]>\n"), "a line break got through in {output}");
    }
}

#[test]
fn hostile_text_is_no_markup_in_html_or_markdown() {
    let report = examples::hostile();
    assert!(!html(&report).contains("<script"));
    // In a fenced block each line begins with a bar, so none is a fence.
    let fenced = regex::Regex::new("(?m)^```text\n(\\| .*\n)+```$").unwrap();
    let markdown = fenced.replace_all(&markdown(&report), "").into_owned();
    for line in markdown.lines().filter(|line| !line.starts_with("Ran ``")) {
        for markup in ["<script", ";|", "|`", "`*", "[x]"] {
            assert!(!line.contains(markup), "{markup} in {line}");
        }
    }
}

#[test]
fn hostile_text_stays_inside_its_xml_element() {
    let elements = |report: &Report| {
        let xml = junit(report);
        let (mut reader, mut names) = (Reader::from_str(&xml), Vec::new());
        loop {
            match reader.read_event().unwrap() {
                XmlEvent::Start(tag) | XmlEvent::Empty(tag) => {
                    names.push(format!("{:?} {}", tag.name(), tag.attributes().map(Result::unwrap).count()));
                }
                XmlEvent::Eof => return names,
                _ => {}
            }
        }
    };
    assert_eq!(elements(&examples::hostile()), elements(&examples::rolled_back()));
}

#[test]
fn json_keeps_hostile_text_as_it_was_sent() {
    let report = parse(json(&examples::hostile()).as_bytes()).unwrap();
    assert_eq!(report.steps[0].clusters[0].name, format!("{HOSTILE}member1"));
}

#[test]
fn json_keeps_each_list_of_numbers_on_one_line() {
    let written = json(&examples::failing());
    assert!(written.contains("\"histogram_us\": [[1207,722],[4015,38]]\n"), "{written}");
    assert_eq!(parse(written.as_bytes()).unwrap(), examples::failing());
}

#[test]
fn absurd_numbers_panic_no_format_and_no_merge() {
    for seed in 0..200 {
        let stored = |seed| parse(json(&examples::absurd(seed)).as_bytes()).unwrap();
        for report in [stored(seed), merge(vec![stored(seed), stored(seed + 1)]).unwrap()] {
            for output in
                [text(&report), COLOURED.report(&report), markdown(&report), junit(&report), html(&report)]
            {
                assert!(output.contains("FAIL") && output.len() < 1 << 20, "seed {seed}");
            }
        }
    }
}

#[test]
fn the_html_page_fetches_nothing_and_puts_reasons_before_charts() {
    let page = html(&examples::failing());
    for fetching in ["<script", "<link", "<img", "src=", "url(", "@import", "href=\"http"] {
        assert!(!page.contains(fetching), "{fetching}");
    }
    assert!(page.find("member2: 3 x 502 in 0.4s").unwrap() < page.find("<svg").unwrap());
    assert!(
        page.contains(r#"<rect class="errors" x="50" width="12.5""#),
        "errors lie in the fifth of eight seconds"
    );
}

#[test]
fn junit_has_a_case_for_each_cluster_and_skipped_step() {
    let outputs = regex::Regex::new("(?s)<system-out>.*?</system-out>").unwrap();
    insta::assert_snapshot!(outputs.replace_all(&junit(&examples::failing()), "<system-out/>"));
}

#[test]
fn junit_ends_a_failed_steps_output_with_its_reasons() {
    let output = regex::Regex::new("(?s)<system-out>.*?</system-out>").unwrap();
    let report = examples::failing();
    let (xml, failed) = (junit(&report), report.steps.len() - 1);
    let of_the_step = output.find_iter(&xml).nth(failed).unwrap().as_str();
    assert!(of_the_step.contains("FAIL member2: 3 x 502 in 0.4s"), "{of_the_step}");
}

#[test]
fn a_steps_name_does_not_change_how_it_is_shown() {
    let named = |name: &str| {
        let mut report = examples::passing();
        report.steps.push(report.steps[0].clone());
        report.steps.iter_mut().for_each(|step| step.name = name.to_owned());
        [text(&report), Text::VERBOSE.report(&report), markdown(&report)]
    };
    let usual = named("some-name");
    for name in ["check", "rollback"] {
        assert_eq!(named(name), usual.clone().map(|output| output.replace("some-name", name)));
    }
}

#[test]
fn junit_is_green_only_for_a_pass() {
    let is_green = |change: fn(&mut Report)| {
        let mut report = examples::passing();
        change(&mut report);
        let xml = junit(&report);
        !xml.contains("<failure") && !xml.contains("<error")
    };
    assert!(is_green(|_| {}));
    assert!(!is_green(|report| report.steps[0].clusters[1].verdict = Verdict::Inconclusive));
    assert!(!is_green(|report| report.steps[0].verdict = Verdict::Fail));
    assert!(!is_green(|report| report.verdict = Verdict::Inconclusive));
    assert!(!is_green(|report| report.interrupted = true));
}

#[test]
fn what_is_no_report_is_refused_with_the_cause() {
    let whole = json(&examples::failing());
    let cases = [
        (" \n", "it is empty"),
        (&whole[..200], "not a whole JSON document"),
        (&whole.repeat(2), "each file holds one report"),
        (r#"{"kind": "Pod"}"#, "not a rollcheck report"),
        ("[1]", "not a rollcheck report"),
        (r#"{"schema_version": 2, "steps": "reshaped"}"#, "upgrade rollcheck"),
        (r#"{"schema_version": 1, "verdict": "pass"}"#, "missing field `steps`"),
        (r#"{"schema_version": 1, "verdict": "pass", "steps": []}"#, "claims a pass"),
        (&whole.replacen("\"fail\"", "\"pass\"", 1), "claims a pass"),
        (&whole.replacen("\"exit_code\": 1", "\"exit_code\": 0", 1), "claims a pass"),
    ];
    for (input, cause) in cases {
        let message = parse(input.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

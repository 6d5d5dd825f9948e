//! A messy trace gives the same load as a clean file, or an error that names the cause.

use crate::lab::{Lab, Row, assert_has, assert_near, fixed};

const RUN: [&str; 4] = ["run", "s.toml", "-p", "p.toml"];

fn lab(trace: impl AsRef<[u8]>, keys: &str) -> Lab {
    let scenario =
        format!("workload.capacity = 1e4\ncold_start.stages = []\n[[load]]\nshape = 'trace'\nfile = 't.csv'\n{keys}");
    let lab = Lab::new();
    lab.write("t.csv", trace).write("s.toml", scenario).write("p.toml", fixed(1));
    lab
}

/// The mean load in each minute.
#[track_caller]
fn minutes(trace: impl AsRef<[u8]>, keys: &str) -> Vec<f64> {
    let lab = lab(trace, keys);
    lab.run(&[&RUN[..], &["--out", "out", "--seeds", "1"]].concat());
    let mean = |seconds: &[Row]| (seconds.iter().map(|row| row["load"]).sum::<f64>() / 60.0 * 1e6).round() / 1e6;
    lab.timeline()[1..].chunks(60).map(mean).collect()
}

const PER_SECOND: &str = "values = 'per-second'";

#[test]
fn one_load_however_it_is_saved() {
    let utf16 = "\u{feff}Time\tRequests\n2024-03-01 10:00\t990.5\n2024-03-01 10:01\t1200\n2024-03-01 10:02\t800\n";
    assert_eq!(
        minutes(Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes)), PER_SECOND),
        [990.5, 1200.0, 800.0]
    );
    for trace in [
        "time,requests\n2024-03-01T10:00:00Z,990.5\n2024-03-01T10:01:00Z,1200\n2024-03-01T10:02:00Z,800\n",
        "\u{feff}sep=;\r\nZeit;Anfragen\r\n01.03.2024 10:00;990,5\r\n01.03.2024 10:01;1.200\r\n01.03.2024 10:02;800\r\n;\r\n",
        "Traffic in March,\nExported,2024-03-09\n\nTIME,HITS\n\n3/1/2024 10:00 AM,990.5\n,\n3/1/2024 10:01 AM,\"1,200\"\n\
         3/1/2024 10:02 AM,800\nTotal,2990.5",
        "time,requests\n,-\n2024-03-01 10:00,990.5\n2024-03-01 10:01,1200\nn/a,n/a\n2024-03-01 10:02,800\n",
        "1709287320000,800\n1709287260000,1200\n1709287200000,990.5\n",
        "t_seconds | load\n0 | 990.5\n60 | 1200\n120 | 800\n",
        "# minute load\n0 990.5\n1  1200\n2   800\n",
        "load,date,time\n990.5,2024-02-29,23:59\n1200,2024-03-01,00:00\n800,2024-03-01,00:01\n",
        "time,load\r23:59,990.5\r00:00,1.2K\r00:01,800\r",
        ",time,load,day\n0,2024-03-01 23:59,990.5,Fri\n1,2024-03-02 00:00,1200,Sat\n2,2024-03-02 00:01,800,Sat\n",
        "time,load 2\n2024-03-01 10:00:00,990.5\n2024-03-01 10:01:00,1200\n2024-03-01 10:02:00,800\n,2990\n",
        "time,day,load\n23:59,2024-02-29,990.5\n00:00,2024-03-01,1200\n00:01,2024-03-01,800\n",
        "day,stamp,load\n2024-03-01,2024-03-01 10:00,990.5\n2024-03-01,2024-03-01 10:01,1200\n\
         2024-03-01,2024-03-01 10:02,800\n",
        "minute,load\n202403012359,990.5\n202403020000,1200\n202403020001,800\n",
        "t,status,load\n0,200,990\n0,500,0.5\n60,200,1100\n60,500,100\n120,200,800\n120,500,0\n",
        "date,time,load\n20240301,23:59,990.5\n20240302,00:00,1200\n20240302,00:01,800\n",
        "{\"t\": 0, \"load\": 990.5, \"meta\": {\"v\": 2}}\n{\"t\": 60, \"load\": 1200}\n{\"t\": 120, \"load\": 800}\n",
        "pod;time;value\na;1709287200;990.5\na;1709287260;700\na;1709287320;300\nb;1709287260;500\nb;1709287320;500\n",
    ] {
        assert_eq!(minutes(trace, PER_SECOND), [990.5, 1200.0, 800.0], "{trace}");
    }
}

#[test]
fn values_mean_what_the_key_or_the_file_says() {
    let trace = "seconds,n\n0,600\n120,1200\n";
    assert_eq!(minutes(trace, "values = 'per-bucket'"), [5.0, 5.0, 10.0, 10.0]);
    assert_eq!(minutes(trace, "values = 'per-minute'\nscale = 3"), [30.0, 30.0, 60.0, 60.0]);
    assert_eq!(minutes("seconds,n\n0,9000\n60,9060\n120,120\n180,300\n", "values = 'counter'"), [1.0, 2.0, 3.0]);
    assert_eq!(minutes("seconds,n\n0,1.2K req/m\n60,600 req/m\n", ""), [20.0, 10.0]);
    assert_eq!(minutes("seconds,requests_per_minute\n0,60\n60,120\n", ""), [1.0, 2.0]);
    assert_eq!(minutes("n\n60\n120\n", "values = 'per-bucket'\nstep = '1m'"), [1.0, 2.0]);
    assert_eq!(minutes("seconds,a,b\n0,1,\n60,2,5\n", "values = 'per-second'\ncolumn = '*'"), [1.0, 7.0]);
    assert_eq!(minutes("seconds,a,b\n0,1,4\n60,2,5\n", "values = 'per-second'\ncolumn = 'B'"), [4.0, 5.0]);
}

#[test]
fn a_request_log_is_counted_in_any_order() {
    let mut rows: Vec<_> =
        (0..180).map(|i| format!("{},GET\n", 1_709_287_200 + if i < 120 { i / 2 } else { i - 60 })).collect();
    assert_eq!(minutes(rows.concat(), "values = 'one-per-row'"), [2.0, 1.0]);
    rows.reverse();
    assert_eq!(minutes(rows.concat(), "values = 'one-per-row'"), [2.0, 1.0]);
}

#[test]
fn no_row_of_a_log_is_lost_or_put_at_the_wrong_time() {
    // Two a second for a minute, and then one.
    let log = |heading: &str, row: &dyn Fn(u32, String) -> String| {
        let second = |i| if i < 120 { i / 2 } else { i - 60 };
        let clock = |i| format!("10:{:02}:{:02}", second(i) / 60, second(i) % 60);
        String::from_iter([heading.into()].into_iter().chain((0..180).map(|i| row(i, clock(i)) + "\n")))
    };
    let odd = |text: &'static str| move |i, at| format!("2024-03-01 {at},{}", if i == 100 { text } else { "/" });
    for text in [
        log("time,path\n", &odd("/find?ids=1,2")),
        log("", &odd("/find?ids=1,2")),
        log("time,path\n", &odd("\"two\nlines\"")),
        log("", &|i, at| format!("2024-03-01 {at},{}", if i < 100 { "-" } else { "512" })),
        log("date,path,clock\n", &|_, at| format!("2024-03-01,/,{at}")),
        log("signed_up,time\n", &|_, at| format!("2019-05-05 08:00:00,2024-03-01 {at}")),
        log("began,ended\n", &|_, at| format!("2024-03-01 {at},2024-03-01 {at}.9")),
        log("at,date\n", &|_, at| format!("2024-03-01 {at},20240301")),
        log("date,took,time\n", &|_, at| format!("2024-03-01,00:00:01,{at}")),
        log("", &|_, at| format!("10.0.0.1 [01/Mar/2024:{at} +0000] \"GET /?ids={}\" 200", "100,".repeat(30))),
        log("", &|_, at| format!(r#"{{"at": "2024-03-01T{at}Z", "user": {{"time": "2019-05-05T08:00:00Z"}}}}"#)),
        log("", &|_, at| format!(r#"{{"request": {{"at": "2024-03-01T{at}Z"}}}}"#)),
    ] {
        assert_eq!(minutes(&text, "values = 'one-per-row'"), [2.0, 1.0], "{text}");
    }
    let zoned = log("time,path\n", &|_, at| format!("2024-03-01 {at} PST,/"));
    assert_eq!(minutes(&zoned, "values = 'one-per-row'\ntime_zone = 'America/Los_Angeles'"), [2.0, 1.0]);
    for (text, words) in [
        (zoned, &["PST", "time_zone"][..]),
        (log("time,path\n", &odd("\"/a")), &["t.csv:102", "quote"]),
        (
            log("time_ended,began\n", &|_, at| format!("2024-03-01 11:00:00,2024-03-01 {at}")),
            &["`time_ended`, `began`"],
        ),
    ] {
        lab(text, "values = 'one-per-row'").refuses(&RUN, words);
    }
}

#[test]
fn a_log_with_a_clock_in_minutes_has_no_bursts() {
    let log = ["2024-03-01 10:00\n".repeat(120), "2024-03-01 10:01\n".repeat(60)].concat();
    assert_has(&lab(log, "values = 'one-per-row'").run(&RUN).stderr, &["step 1m", "peak 2/s"]);
}

#[test]
fn a_log_with_bursts_inside_a_step_gets_a_warning() {
    let said = |apart: f64| {
        let log =
            (0..1000).map(|i| format!("{}\n", 1_709_287_200.0 + f64::from(i / 100) * 5.0 + f64::from(i % 100) * apart));
        lab(String::from_iter(log), "values = 'one-per-row'").run(&RUN).stderr.contains("bursts shorter")
    };
    assert_eq!([said(0.002), said(0.05)], [true, false]);
}

#[test]
fn series_are_told_from_remarks() {
    let rows = (0..6).flat_map(|minute| {
        [(0, "a"), (19, "b"), (41, "c")].map(|(at, pod)| format!("{},{pod},100\n", 60 * minute + at))
    });
    let staggered = String::from_iter(["seconds,pod,rps\n".into()].into_iter().chain(rows));
    assert_has(&lab(staggered, "").run(&RUN).stderr, &["total 108,000", "peak 300/s"]);
    let rows =
        (0..21).map(|day| format!("2024-03-{:02},{},86400,{}:30\n", day + 1, ["Fr", "Sa", "Su"][day % 3], 1 + day));
    let daily = String::from_iter(["date,day,n,busiest\n".into()].into_iter().chain(rows));
    assert_has(&lab(daily, "values = 'per-bucket'").run(&RUN).stderr, &["step 1d", "peak 1/s"]);
    assert_eq!(minutes("seconds,cart,status\n0,1,4\n60,2,5\n", "values = 'per-second'\ncolumn = '*'"), [5.0, 7.0]);
}

#[test]
fn a_series_that_matches_no_row_is_reported() {
    let series = "series = ['api', 'web']";
    lab("seconds,pod,rps\n0,api,1\n0,web-1,2\n60,api,1\n60,web-1,2\n", series).refuses(&RUN, &["no series `web`"]);
    let log = String::from_iter((0..60).map(|second| format!("2024-03-01 10:00:{second:02},api\n")));
    let notes = lab(log, &format!("values = 'one-per-row'\n{series}")).run(&RUN).stderr;
    assert_has(&notes, &["no row has the series `web`"]);
}

#[test]
fn what_would_inflate_the_load_is_refused() {
    let increase = "seconds,sum(increase(hits[5m]))\n0,3000\n60,6000\n";
    let rows = (0..30).step_by(5).chain(30..60).map(|minute| format!("{minute},100\n"));
    let uneven = String::from_iter(["minute,n\n".into()].into_iter().chain(rows));
    for (trace, keys, words) in [
        (increase, "values = 'per-bucket'", &["counts 5m", "window = \"5m\""][..]),
        ("seconds,a,b,Total\n0,1,2,3\n60,2,2,4\n", "values = 'per-second'\ncolumn = '*'", &["`Total`", "twice"]),
        (increase, "values = 'per-second'", &["counts 5m", "1s"]),
        ("seconds,a,Grand Total\n0,1,1\n60,2,2\n", "values = 'per-second'\ncolumn = '*'", &["`Grand Total`"]),
        (&uneven, "values = 'per-bucket'", &["t.csv:2", "every 5m"]),
        ("seconds,pod,rps\n0,a,1\n0,all,1\n60,a,2\n60,all,2\n", "", &["`all`", "`series`"]),
        ("seconds,n\n0,9000\n60,9060\n120,6100\n180,6160\n", "values = 'counter'", &["t.csv:4", "too high"]),
    ] {
        lab(trace, keys).refuses(&RUN, words);
    }
    assert_eq!(minutes(increase, "values = 'per-bucket'\nscale = 0.2"), [10.0, 20.0]);
    assert_has(&lab("seconds,p99 latency\n0,1\n60,2\n", PER_SECOND).run(&RUN).stderr, &["does not sound like"]);
}

#[test]
fn gaps_are_filled_as_asked_and_reported() {
    let trace = "seconds,rps\n0,1\n60,2\n120,null\n240,8\n300,9\n";
    assert_eq!(minutes(trace, ""), [1.0, 2.0, 4.0, 6.0, 8.0, 9.0]);
    assert_eq!(minutes(trace, "gaps = 'zero'"), [1.0, 2.0, 0.0, 0.0, 8.0, 9.0]);
    assert_eq!(minutes(trace, "gaps = 'hold'"), [1.0, 2.0, 2.0, 2.0, 8.0, 9.0]);
    assert_has(
        &lab(trace, "").run(&RUN).stderr,
        &["`rps`", "step 1m", "span 6m", "total 1,800", "peak 9/s", "2 missing"],
    );
    lab(trace, "gaps = 'refuse'").refuses(&RUN, &["t.csv:5", "2m is missing"]);
}

#[test]
fn a_slice_starts_at_zero_and_lines_keep_the_total_of_counts() {
    let trace = "time,n\n2024-03-01 10:00,60\n2024-03-01 10:01,120\n2024-03-01 10:02,600\n2024-03-01 10:03,240\n";
    assert_eq!(minutes(trace, "values = 'per-bucket'\nfrom = '1m'\nuntil = '2024-03-01 10:03'"), [2.0, 10.0]);
    assert_near(minutes(trace, "values = 'per-bucket'\nbetween = 'linear'").iter().sum(), 17.0, 1e-6);
    lab(trace, "values = 'per-bucket'\nuntil = '5m'").refuses(&RUN, &["lasts 4m"]);
    lab(trace, "values = 'per-bucket'")
        .refuses(&[&RUN[..], &["--set", "scenario.duration=5m"]].concat(), &["longer than"]);
}

#[test]
fn the_hour_that_comes_twice_needs_its_zone() {
    let trace = "time,rps\n2024-10-27 02:58,1\n2024-10-27 02:59,2\n2024-10-27 02:00,3\n2024-10-27 02:01,4\n";
    assert_eq!(minutes(trace, "time_zone = 'Europe/Berlin'"), [1.0, 2.0, 3.0, 4.0]);
    lab(trace, "").refuses(&RUN, &["t.csv:4", "time_zone"]);
}

#[test]
fn dates_with_the_year_last_are_read_the_way_that_makes_sense() {
    for (first, second) in [("03/04/2024", "04/04/2024"), ("04/03/2024", "04/04/2024"), ("13/04/2024", "14/04/2024")] {
        assert_eq!(
            minutes(format!("time,rps\n{first} 23:58,1\n{first} 23:59,2\n{second} 00:00,3\n"), ""),
            [1.0, 2.0, 3.0]
        );
    }
}

#[test]
fn a_spreadsheets_days_are_read_once_they_are_named() {
    let trace = "date,rps\n45352.5,1\n45352.500694444444,2\n45352.501388888889,3\n";
    assert_eq!(minutes(trace, "time_unit = 'd'"), [1.0, 2.0, 3.0]);
}

#[test]
fn what_cannot_be_known_is_asked() {
    for (trace, keys, words) in [
        ("seconds,rate\n0,5\n60,6\n", "", &["s.toml:5", "`values`"][..]),
        ("seconds,a,b\n0,5,1\n60,6,1\n", PER_SECOND, &["`a`, `b`", "`column`"]),
        ("seconds;n\n0;35.685\n60;36.390\n", PER_SECOND, &["t.csv:2", "35.685 or 35685", "decimal"]),
        ("0.5,230634;\n1.5,336057;\n", PER_SECOND, &["no unit", "step"]),
        ("Time;n\n1,72999E+12;5\n1,72999E+12;6\n", PER_SECOND, &["same time", "step"]),
        ("timestamp\n0\n3000\n6000\n", "values = 'one-per-row'", &["time_unit"]),
        ("time\n45352.41667\n45352.41668\n", "values = 'one-per-row'", &["spreadsheet's days", "time_unit"]),
        ("date,n\n45352,5\n45353,6\n", PER_SECOND, &["spreadsheet's days", "time_unit"]),
        ("seconds,rps\n0,5\n\n60,fast\n120,6\n", "", &["t.csv:4", "`fast` is not a number"]),
        ("seconds,rps\n0,5\n60,-1\n", "", &["t.csv:3", "negative"]),
        ("seconds,rps\n0,5\n60,inf\n120,1\n", "", &["t.csv:3", "not a number"]),
        ("seconds,rps\noops,4\n0,5\n60,6\n", "", &["t.csv:2", "not a time"]),
        ("seconds,rps\n0,5\n60,6\n60,7\n", "", &["t.csv:4", "twice"]),
        ("seconds,rps\n0,5\n60,6,25\n120,7\n", "", &["t.csv:3", "3 cells"]),
        ("seconds,n\n0,5 req/m\n60,6 req/m\n", PER_SECOND, &["per-minute"]),
        ("seconds,rps\n", "", &["no rows"]),
    ] {
        lab(trace, keys).refuses(&RUN, words);
    }
}

#[test]
fn columns_of_other_measurements_are_not_taken_for_labels() {
    let lab = Lab::new();
    lab.write("g.csv", "Time,requests,cpu,p99\n2026-12-21 00:00:00,189 req/s,31.0%,128 ms\n2026-12-21 00:01:00,181 req/s,29.6%,123 ms\n");
    let said = lab.run(&["inspect", "g.csv", "--column", "requests"]);
    assert_has(&said.stdout, &["22200"]);
    assert!(!said.stderr.contains("warning"), "{}", said.stderr);
}

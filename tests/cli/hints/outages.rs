//! Servers and tunnels that go away, and limiters that turn requests away.

use super::{assert_hint_omits, assert_no_hint, assert_only_hint, check_url};
use crate::harness::namespace::{isolated, run};
use crate::harness::{
    AsyncServer, Marker, Pods, Reply, ReservedPort, Rollcheck, Server, ms, nginx, side_by_side, wait_until,
};

#[test]
fn an_ingress_that_breaks_for_good_is_not_blamed_on_draining() {
    let pods = Pods::new(&[("v1", 3)]);
    let server = Server::start(move |request| match request.number {
        ..100 => pods.in_rotation(request),
        _ => Reply::new(503, ""),
    });
    let outcome = Rollcheck::check(&server).fast().flags("--expect v1").fails();
    assert_only_hint(&outcome, "outage", &["not over"]);
}

#[test]
fn nothing_but_503_gets_no_hint() {
    let server = Server::start(|_| Reply::new(503, ""));
    assert_no_hint(&Rollcheck::check(&server).briefly().fails());
}

#[test]
fn a_refusal_on_loopback_points_to_a_dead_port_forward() {
    let dead = ReservedPort::new();
    let outcome = Rollcheck::checking().cluster("app", dead.port()).briefly().fails();
    assert_only_hint(&outcome, "dead_port_forward", &["port-forward"]);
}

#[test]
#[ignore = "needs unshare and ip"]
fn a_refusal_off_loopback_gets_no_hint() {
    isolated(|| {
        run("ip", &["address", "add", "192.0.2.1/32", "dev", "lo"]);
        let outcome = Rollcheck::checking().cluster("app", "192.0.2.1:8090").briefly().fails();
        assert_eq!(outcome.cluster().error_kinds(), ["refused"]);
        assert_no_hint(&outcome);
    });
}

#[test]
fn a_local_port_that_closes_each_connection_is_a_dead_tunnel() {
    side_by_side([0, 100], |good_replies| {
        let server = Server::start(move |request| match request.number < good_replies {
            true => Reply::labelled("v1"),
            false => Reply::silence().then_close(),
        });
        let outcome = check_url("http", server.port()).flags("--duration 2s").fails();
        assert_only_hint(&outcome, "dead_port_forward", &["closes it", "the tunnel is dead"]);
        assert_hint_omits(&outcome, &["kubectl"]);
    });
}

#[test]
fn a_local_port_that_closes_in_each_handshake_is_a_dead_tunnel() {
    let server = AsyncServer::start(async |listener| while listener.accept().await.is_ok() {});
    let outcome = check_url("https", server.port).flags("--duration 1s").fails();
    assert_only_hint(&outcome, "dead_port_forward", &["the tunnel is dead"]);
}

#[test]
#[ignore = "needs nginx"]
fn the_limiter_of_nginx_is_met_with_a_lower_rate() {
    side_by_side([("limit_req_status 429;", "rate_limited"), ("", "intermittent_503")], |(status, cause)| {
        let nginx = nginx::start(&format!(
            "limit_req_zone $server_port zone=all:1m rate=30r/s;
            server {{ listen 127.0.0.1:PORT; location / {{ limit_req zone=all burst=5 nodelay; {status} empty_gif; }} }}"
        ));
        assert_only_hint(
            &check_url("http", nginx.port()).flags("--duration 3s").fails(),
            cause,
            &["lower --rate"],
        );
    });
}

#[test]
#[ignore = "needs nginx"]
fn a_bare_nginx_that_restarts_is_an_outage_of_that_length() {
    let mut nginx = nginx::start("server { listen 127.0.0.1:PORT; return 200 up; }");
    let (began, restarted) = (Marker::new(), Marker::new());
    let script = format!("{}; {}", began.command(), restarted.waiting_command());
    let run = check_url("http", nginx.port()).briefly().wrapping(&script).start();
    wait_until("the command", || began.is_set());
    nginx.restart_after(ms(1000));
    restarted.set();
    let outcome = run.exits(1);
    let length = format!("lasted {:.1}s", outcome.cluster().longest_outage_ms / 1e3).replace(".0s", "s");
    assert_only_hint(&outcome, "outage", &[&length]);
    assert_hint_omits(&outcome, &["pod", "Recreate"]);
}

//! What the host does round the driver: the verbs checks, QPs, pins and packets.

use mgm_emu::hw::{DropReason, PKey, Port, QKey, QpAttributes, QpState, Transport};
use mgm_emu::{Datagram, Errno, Gid, Host, Index, Lid, PinError, Qpn, Receives, Request, Verb};

use crate::rig::*;

fn modify(host: &mut Host<Puppet>, qpn: Qpn, change: impl FnOnce(&mut QpAttributes)) {
    let mut attributes = host.qp(qpn);
    change(&mut attributes);
    host.set_qp(qpn, attributes);
}

#[test]
fn a_bad_gid_lid_or_qp_type_never_reaches_the_driver() {
    let mut host = host_with(&[]);
    host.driver().will(|_| panic!("the driver was called"));
    for gid in ["::", "fe80::1", "::ffff:10.0.0.1"].map(|gid| gid.parse().unwrap()) {
        assert_eq!([host.attach(P, gid), host.detach(P, gid)], [EINVAL; 2]);
    }
    for lid in [0, 0xbfff, 0xffff].map(Lid::new) {
        assert_eq!(
            [
                host.call(Request::with_lid(Verb::Attach, P, A, lid)),
                host.call(Request::with_lid(Verb::Detach, P, A, lid))
            ],
            [EINVAL; 2]
        );
    }
    for transport in [Transport::Rc, Transport::Uc] {
        modify(&mut host, P, |qp| qp.transport = transport);
        assert_eq!([host.attach(P, A), host.detach(P, A)], [EINVAL; 2]);
    }
    host.broke(&[]);
}

#[test]
fn any_qp_state_any_mlid_and_a_mapped_ipv4_group_will_do() {
    let (mut host, mapped) = (host_with(&[]), "::ffff:224.0.0.1".parse::<Gid>().unwrap());
    modify(&mut host, P, |qp| qp.state = QpState::Reset);
    host.call(Request::with_lid(Verb::Attach, P, mapped, Lid::new(0xfffe))).unwrap();
    assert_eq!(host.send(mapped).copies(), [(P, Err(DropReason::WrongState(QpState::Reset)))]);
    host.call(Request::with_lid(Verb::Detach, P, mapped, Lid::new(0xc000))).unwrap();
    host.broke(&[]);
}

#[test]
fn a_qp_is_busy_until_it_has_left_every_group() {
    let mut host = host_with(&[A, X]);
    for group in [A, X] {
        assert_eq!(host.destroy_qp(P), Err(Errno::EBUSY));
        host.detach(P, group).unwrap();
    }
    assert_eq!((host.destroy_qp(P), host.card().qp(P)), (Ok(()), None));
}

#[test]
fn a_repeated_attach_gives_one_copy_and_a_qp_that_stays_busy() {
    let mut host = host_with(&[A, A]);
    assert_eq!(host.send(A).received(), [P]);
    assert_eq!([host.detach(P, A), host.detach(P, A)], [Ok(()), EINVAL]);
    assert_eq!(host.destroy_qp(P), Err(Errno::EBUSY));
}

#[test]
fn a_receive_takes_grh_and_payload_and_an_oversize_packet_leaves_it_posted() {
    let mut host = host_with(&[A]);
    *host.receives_mut(P) = Receives::default().with_count(1).with_buffer_size(45);
    let mut send = |payload| host.send(Datagram::to(A).with_payload(payload)).copies()[0].1;
    assert_eq!(send(b"hello!"), Err(DropReason::BufferTooSmall));
    assert_eq!(send(b"hello"), Ok(()));
    assert_eq!(send(b"again"), Err(DropReason::NoReceivePosted));
    assert_eq!(host.last_received(P).unwrap()[24..], [&A.to_bytes()[..], b"hello"].concat());
    host.broke(&[]);
}

#[test]
fn a_local_send_loops_back_with_the_senders_port_and_keys() {
    let mut host = host_with(&[A]);
    host.attach(Q, A).unwrap();
    let own = (Port::new(2), PKey::new(0x8001), QKey::new(0x1234));
    modify(&mut host, Q, |qp| (qp.port, qp.pkey, qp.qkey) = own);
    let from_q = Datagram::to(A).with_sender(Q).with_qkey(QKey::new(0x8000_0000));
    assert_eq!(host.send(Datagram::to(A).with_sender(P)).received(), [P]);
    assert_eq!(host.send(from_q).received(), [Q]);

    modify(&mut host, Q, |qp| qp.state = QpState::Rtr);
    assert_eq!(host.send(from_q).dropped(), Some(DropReason::SenderNotReady));
}

#[test]
fn a_pin_must_name_a_head_and_come_before_the_attach() {
    let mut host = host_with(&[A]);
    assert_eq!(host.pin(B, Index::new(4)), Err(PinError::NoSuchBucket(Index::new(4))));
    assert_eq!(host.pin(A, Index::new(2)), Err(PinError::InUse(Index::new(1))));
    host.pin(B, Index::new(3)).unwrap();
    host.attach(P, B).unwrap();
    host.holds(&[(1, entry(A, &[P], 0)), (3, entry(B, &[P], 0))]);
}

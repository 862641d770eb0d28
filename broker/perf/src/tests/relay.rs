//! The least that passes for a broker: it hands each publish to one consumer, or errs on purpose.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{mem, thread};

use anyhow::Result;
use leveret_amqp::method::*;
use leveret_amqp::{Content, ContentHeader, Frame, FrameKind, Method, PROTOCOL_HEADER};

use crate::Target;
use crate::connection::{CHANNEL, Connection};

/// What happens to the message with this number.
const VICTIM: u64 = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    Lose,
    Duplicate,
    Delay,
    Nack,
    NeverDeliver,
}

/// Starts a relay that ends after the given number of connections.
pub fn start(fault: Fault, connections: usize) -> Target {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let addresses = vec![listener.local_addr().unwrap().to_string()];
    let consumer = Arc::default();
    thread::spawn(move || {
        for socket in listener.incoming().take(connections) {
            let session = Session { fault, consumer: Arc::clone(&consumer), message: Message::default() };
            thread::spawn(move || session.serve(socket?));
        }
    });
    let (vhost, username, password) = ("/".into(), "guest".into(), "guest".into());
    Target { addresses, tls: None, vhost, username, password, patience: Duration::from_secs(60) }
}

struct Session {
    fault: Fault,
    consumer: Arc<Mutex<Option<TcpStream>>>,
    message: Message,
}

#[derive(Default)]
struct Message {
    number: u64,
    size: usize,
    body: Vec<u8>,
    confirms: bool,
    delayed: Vec<u8>,
    deliveries: Vec<u8>,
    replies: Vec<u8>,
}

impl Session {
    fn serve(mut self, mut socket: TcpStream) -> Result<()> {
        socket.set_nodelay(true)?;
        socket.read_exact(&mut [0; PROTOCOL_HEADER.len()])?;
        let mut connection = Connection::new(socket.try_clone()?)?;
        connection.send(0, ConnectionStart::default())?;
        loop {
            connection.await_input()?;
            connection.frames(|frame| self.handle(frame, &socket))?;
            if !self.message.deliveries.is_empty() {
                self.consumer.lock().unwrap().as_ref().unwrap().write_all(&self.message.deliveries)?;
                self.message.deliveries.clear();
            }
            connection.write(&mem::take(&mut self.message.replies))?;
        }
    }

    fn handle(&mut self, frame: Frame, socket: &TcpStream) -> Result<()> {
        let message = &mut self.message;
        match frame.kind {
            FrameKind::Header => message.size = ContentHeader::parse(frame.payload)?.body_size as usize,
            FrameKind::Body => message.extend(frame.payload, self.fault),
            _ => {
                let method = Method::parse(frame.payload)?;
                match method {
                    Method::ConfirmSelect(_) => message.confirms = true,
                    Method::BasicConsume(_) => *self.consumer.lock().unwrap() = Some(socket.try_clone()?),
                    _ => {}
                }
                if let Some(answer) = answer(&method) {
                    answer.encode(frame.channel, &mut message.replies);
                }
            }
        }
        Ok(())
    }
}

impl Message {
    fn extend(&mut self, piece: &[u8], fault: Fault) {
        self.body.extend_from_slice(piece);
        if self.body.len() < self.size {
            return;
        }
        self.number += 1;
        let (delivery_tag, start) = (self.number, self.deliveries.len());
        let out = &mut self.deliveries;
        BasicDeliver { consumer_tag: b"0", delivery_tag, ..Default::default() }.encode(CHANNEL, out);
        Content { properties: &[0, 0], body: &self.body }.encode(CHANNEL, 4096, out);
        self.body.clear();
        match (fault, self.number) {
            (Fault::Lose, VICTIM) | (Fault::NeverDeliver, _) => out.truncate(start),
            (Fault::Duplicate, VICTIM) => out.extend_from_within(start..),
            (Fault::Delay, VICTIM) => self.delayed = out.split_off(start),
            _ => out.append(&mut self.delayed),
        }
        if (fault, self.number) == (Fault::Nack, VICTIM) {
            BasicNack { delivery_tag, ..Default::default() }.encode(CHANNEL, &mut self.replies);
        } else if self.confirms {
            BasicAck { delivery_tag, multiple: false }.encode(CHANNEL, &mut self.replies);
        }
    }
}

fn answer(method: &Method) -> Option<Method<'static>> {
    Some(match method {
        Method::ConnectionStartOk(_) => ConnectionTune::default().into(),
        Method::ConnectionOpen(_) => ConnectionOpenOk {}.into(),
        Method::ConnectionClose(_) => ConnectionCloseOk {}.into(),
        Method::ChannelOpen(_) => ChannelOpenOk {}.into(),
        Method::ChannelClose(_) => ChannelCloseOk {}.into(),
        Method::ConfirmSelect(_) => ConfirmSelectOk {}.into(),
        Method::QueueDeclare(_) => QueueDeclareOk::default().into(),
        Method::BasicQos(_) => BasicQosOk {}.into(),
        Method::BasicConsume(_) => BasicConsumeOk::default().into(),
        _ => return None,
    })
}

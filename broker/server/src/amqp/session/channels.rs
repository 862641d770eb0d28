//! A connection's channels by number, and which of them a turn has touched.

use crate::amqp::channel::Channel;
use crate::amqp::link::ChannelKey;

#[derive(Default)]
enum Slot {
    #[default]
    Free,
    Open(Box<Channel>),
    /// The broker has closed it, and the client has not answered yet.
    Closing,
}

#[derive(Default)]
pub struct Channels {
    slots: Vec<Slot>,
    touched: Vec<u16>,
    lives: u32,
}

impl Channels {
    /// The channel, if it is open. It will be flushed at the end of the turn.
    #[inline]
    pub fn touch(&mut self, number: u16) -> Option<&mut Channel> {
        let Some(Slot::Open(channel)) = self.slots.get_mut(usize::from(number)) else { return None };
        if !std::mem::replace(&mut channel.is_touched, true) {
            self.touched.push(number);
        }
        Some(channel)
    }

    pub fn each_touched(&mut self, mut each: impl FnMut(&mut Channel)) {
        for number in &self.touched {
            if let Slot::Open(channel) = &mut self.slots[usize::from(*number)] {
                each(channel);
            }
        }
    }

    pub fn forget_touched(&mut self) {
        self.each_touched(|channel| channel.is_touched = false);
        self.touched.clear();
    }

    pub fn is_closing(&self, number: u16) -> bool {
        matches!(self.slots.get(usize::from(number)), Some(Slot::Closing))
    }

    pub fn add(&mut self, number: u16) -> &mut Channel {
        let index = usize::from(number);
        if self.slots.len() <= index {
            self.slots.resize_with(index + 1, Slot::default);
        }
        self.lives = self.lives.wrapping_add(1);
        self.slots[index] = Slot::Open(Box::new(Channel::new(ChannelKey { number, life: self.lives })));
        self.touch(number).expect("it was just opened")
    }

    pub fn remove(&mut self, number: u16, awaits_close_ok: bool) -> Option<Channel> {
        let next = if awaits_close_ok { Slot::Closing } else { Slot::Free };
        match std::mem::replace(self.slots.get_mut(usize::from(number))?, next) {
            Slot::Open(channel) => Some(*channel),
            Slot::Free | Slot::Closing => None,
        }
    }

    pub fn open(&self) -> impl Iterator<Item = &Channel> {
        self.slots
            .iter()
            .filter_map(|slot| if let Slot::Open(channel) = slot { Some(&**channel) } else { None })
    }

    pub fn open_mut(&mut self) -> impl Iterator<Item = &mut Channel> {
        self.slots
            .iter_mut()
            .filter_map(|slot| if let Slot::Open(channel) = slot { Some(&mut **channel) } else { None })
    }

    pub fn into_open(self) -> impl Iterator<Item = Channel> {
        self.slots
            .into_iter()
            .filter_map(|slot| if let Slot::Open(channel) = slot { Some(*channel) } else { None })
    }
}

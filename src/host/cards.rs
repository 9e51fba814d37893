//! A machine with two cards, which one driver serves. Each card has a judge and QPs of its own.

use std::mem::swap;

use super::calls::CallError;
use super::machine::Host;
use crate::driver::{Bus, CallerId, CardId, Driver, Interleaving, Pair, Purpose};
use crate::report::rules::conduct;

impl<D: Driver> Host<D> {
    /// Says which card each caller's calls are for from now on.
    pub(crate) fn call_on(&mut self, cards: [CardId; 2]) {
        self.bus.cards.called = cards;
        self.turn_to(cards[CallerId::First]);
    }

    pub(super) fn turn_to(&mut self, card: CardId) {
        if let Some(other) = self.other_card.as_mut().filter(|_| card != self.bus.cards.present()) {
            swap(&mut self.judge, &mut other.0);
            swap(&mut self.queues, &mut other.1);
            self.bus.turn_to(card);
        }
    }

    /// Probes the second card, once the first is up.
    pub(super) fn start_second_card(&mut self) {
        if !self.driver.takes_two_callers() {
            let message = "only a driver in the kernel's style can serve two cards at once";
            return self.bus.stop(&conduct::INIT_FAILED, message);
        }
        self.other_card = Some(Box::default());
        self.call_on([CardId::Second; 2]);
        self.start_driver();
        self.call_on([CardId::First; 2]);
    }

    /// Removes the second card, and leaves the first.
    pub(super) fn remove_second_card(&mut self) {
        if self.other_card.is_some() && !self.is_stopped() {
            self.call_on([CardId::Second; 2]);
            self.clean_up_driver();
        }
        self.call_on([CardId::First; 2]);
        self.other_card = None;
    }

    /// A call for one card may write to the other: by mistake, or in work that was due there.
    #[cold]
    pub(super) fn judge_other_card(&mut self) {
        let own = self.bus.cards.present();
        self.turn_to(own.other());
        let Bus { card, caller, findings, cards, .. } = &mut self.bus;
        if !cards.is_reset {
            self.judge.judge(card.table(), card.hash(), &caller.journal, None, findings);
        }
        self.turn_to(own);
    }

    /// Makes two calls at once, each on its own card. Neither may affect the other, so each is
    /// judged as if it had run alone.
    pub(super) fn together_on_two_cards(&mut self, pair: &Pair) {
        let cards = self.bus.cards.called;
        let checks = CallerId::BOTH.map(|caller| {
            self.turn_to(cards[caller]);
            self.verify(pair.calls[caller])
        });
        if checks.iter().any(Result::is_err) {
            let results = CallerId::BOTH.map(|caller| {
                self.call_on([cards[caller]; 2]);
                match self.call(pair.calls[caller]) {
                    Ok(()) => Some(Ok(())),
                    Err(CallError::Errno(errno)) => Some(Err(errno)),
                    Err(CallError::Stopped) => None,
                }
            });
            self.interleaving = Interleaving { results, ..Interleaving::default() };
            return self.call_on(cards);
        }
        self.bus.begin(Purpose::ManyEntries);
        let mut interleaving = Interleaving::default();
        self.enter_driver(|driver, bus| interleaving = driver.together(bus, pair));
        for caller in CallerId::BOTH {
            self.turn_to(cards[caller]);
            let result = interleaving.results[caller].filter(|_| !self.bus.is_stopped());
            self.judge_call(pair.calls[caller], result);
            if result == Some(Ok(())) {
                self.queues.count_call(pair.calls[caller]);
            }
        }
        // Each card has a journal of its own, so there is no one list for the turns to point into.
        interleaving.turns.iter_mut().for_each(|turn| turn.commands = 0);
        self.interleaving = interleaving;
        self.call_on(cards);
    }
}

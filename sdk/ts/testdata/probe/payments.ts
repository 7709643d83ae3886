interface Card {
  expired: boolean;
}

export function charge(card: Card = { expired: true }): void {
  if (card.expired) {
    throw new RangeError("the card has expired");
  }
}

// The letters plugin writes the invoice, from what the three steps before it returned.
import { handle } from "@wasmbus/sdk";
import * as v from "valibot";

// An integer past 2^53 arrives as a bigint.
const Integer = v.pipe(
  v.union([v.number(), v.bigint()]),
  v.transform((n) => BigInt(n)),
);
const Order = v.object({ number: v.string(), customer: v.string() });
const Lines = v.array(v.object({ item: v.string(), quantity: Integer, cents: Integer }));
const Totals = v.object({ vat: Integer });
const Payment = v.object({ reference: v.string(), cents: Integer });

const euros = (cents: bigint) => `€${cents / 100n}.${String(cents % 100n).padStart(2, "0")}`;

handle("invoice.write", Order, (order, ctx) => {
  const lines = ctx.result("lines", Lines);
  const { vat } = ctx.result("totals", Totals);
  const { reference, cents } = ctx.result("payment", Payment);
  const letter = [
    `Invoice ${order.number} for ${order.customer}`,
    ...lines.map((line) => `${line.quantity} × ${line.item} at ${euros(line.cents)}`),
    `We will debit ${euros(cents)}, of which ${euros(vat)} is VAT, as ${reference}.`,
  ];
  return letter.join("\n");
});

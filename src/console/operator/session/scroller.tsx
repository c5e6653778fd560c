import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { formatCount } from "../format.ts";

/** How many rows are in the page at once. */
const WINDOW = 200;
const NEAR_END_PX = 60;

interface Props<Row> {
  rows: Row[];
  /** Shows the end and stays with it, until the reader scrolls away. */
  follow: boolean;
  /** A new object brings the row of that event, or the next after it, into view. */
  picked: { seq: number } | undefined;
  children: (row: Row) => ComponentChildren;
}

/** A window on a list of any length. */
export function Scroller<Row extends { seq: number }>(props: Props<Row>) {
  const { rows, follow, picked, children } = props;
  const list = useRef<HTMLOListElement>(null);
  /** `anchor` is the row that the window is about. Without one it is the end. */
  const [view, setView] = useState<{ anchor?: number; reveal?: boolean }>(
    follow ? {} : { anchor: 0 },
  );
  const lastStart = Math.max(0, rows.length - WINDOW);
  const start = Math.min(lastStart, Math.max(0, (view.anchor ?? Infinity) - WINDOW / 2));
  const later = lastStart - start;

  useLayoutEffect(() => {
    if (!picked) return;
    list.current!.scrollIntoView({ block: "nearest" });
    const exact = rows.findIndex(({ seq }) => seq === picked.seq);
    const index = exact >= 0 ? exact : rows.findIndex(({ seq }) => seq > picked.seq);
    setView({ anchor: index >= 0 ? index : rows.length - 1, reveal: true });
  }, [picked]);

  useLayoutEffect(() => {
    const row = list.current!.querySelector<HTMLElement>("[data-anchor]");
    if (row) list.current!.scrollTop = row.offsetTop - list.current!.clientHeight / 3;
  }, [view]);

  useLayoutEffect(() => {
    if (view.anchor === undefined) list.current!.scrollTop = list.current!.scrollHeight;
  }, [view, rows.length]);

  const onScroll = ({ currentTarget: box }: { currentTarget: HTMLElement }) => {
    const atEnd = later === 0 && box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END_PX;
    if (view.anchor === undefined && !atEnd) setView({ anchor: start + WINDOW / 2 });
    else if (view.anchor !== undefined && atEnd && follow && !view.reveal) setView({});
  };
  const more = (count: number, word: string, anchor: number) =>
    count > 0 && (
      <li class="more">
        <button class="button" onClick={() => setView({ anchor, reveal: true })}>
          {formatCount(count)} {word}
        </button>
      </li>
    );
  return (
    <div class="scroller" data-follow={follow || undefined}>
      <ol ref={list} tabIndex={0} onScroll={onScroll}>
        {more(start, "earlier", start)}
        {rows.slice(start, start + WINDOW).map((row, index) => (
          <li
            key={row.seq}
            data-anchor={(view.reveal && start + index === view.anchor) || undefined}
          >
            {children(row)}
          </li>
        ))}
        {more(later, "later", start + WINDOW)}
      </ol>
      {view.anchor !== undefined && (follow || later > 0) && (
        <button class="button latest" onClick={() => setView({})}>
          Jump to the end
        </button>
      )}
    </div>
  );
}

import type { ComponentChildren } from "preact";
import type { Page } from "../../../protocol/directory-records.ts";
import { type Query, readPage } from "../api.ts";
import { listLink } from "../route.ts";
import { useResource } from "../use-resource.ts";
import { Empty, Loaded } from "./layout.tsx";

interface Props<Item> {
  /** Both the list's path in the API and its section of the console. */
  section: string;
  /** The page's parameters, with the cursor. */
  query: Record<string, string>;
  /** What the API is asked, if that differs. */
  toApi?: (query: Record<string, string>) => Query;
  empty: ComponentChildren;
  children: (items: Item[]) => ComponentChildren;
}

/** The cursor is part of the address, so the browser's Back is the way to the page before. */
export function Paged<Item>({ section, query, toApi, empty, children }: Props<Item>) {
  const page = useResource<Page<Item>>(listLink(section, query), {
    load: () => readPage(section, toApi?.(query) ?? query),
  });
  const link = (cursor: string | undefined, label: string) => (
    <a class="button" href={listLink(section, { ...query, cursor })} onClick={() => scrollTo(0, 0)}>
      {label}
    </a>
  );
  return (
    <Loaded from={page}>
      {({ items, nextCursor }) => (
        <>
          {items.length > 0 && children(items)}
          {items.length === 0 && nextCursor && (
            <Empty icon="search" title="No match so far">
              <p>There are older records to search.</p>
            </Empty>
          )}
          {items.length === 0 && !nextCursor && query.cursor && (
            <Empty icon="check" title="Nothing older" />
          )}
          {items.length === 0 && !nextCursor && !query.cursor && empty}
          <nav class="pager" aria-label="Pages">
            {query.cursor && link(undefined, "Newest")}
            {nextCursor && link(nextCursor, "Older")}
          </nav>
        </>
      )}
    </Loaded>
  );
}

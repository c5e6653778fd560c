import type { InboxItem, SessionRecord } from "../../../protocol/directory-records.ts";
import { Note } from "../../shared/components.tsx";
import { humanize } from "../../shared/format.ts";
import { listLink, sessionLink, taskLink } from "../route.ts";
import { TakeOverButton } from "../takeover-bar.tsx";
import { ActionCard } from "../ui/action-card.tsx";
import { Empty, Facts, PageHeader, Segments } from "../ui/layout.tsx";
import { Paged } from "../ui/paged.tsx";
import { SessionBadge, When } from "../ui/status.tsx";
import { lengthOf } from "./sessions.tsx";

const KINDS = {
  "": "All",
  approval: "Approvals",
  escalation: "Escalations",
  takeover: "Takeovers",
};

export function InboxPage({ query }: { query: Record<string, string> }) {
  const empty = (
    <Empty icon="check" title="Nothing waits for you">
      <p>Approvals, actions in doubt and callers who ask for a person arrive here.</p>
    </Empty>
  );
  return (
    <>
      <PageHeader title="Inbox">
        <Segments
          label="Kind"
          current={query.kind ?? ""}
          options={KINDS}
          linkTo={(kind) => listLink("inbox", { kind })}
        />
      </PageHeader>
      <div class="inbox">
        <Paged<InboxItem> section="inbox" query={query} empty={empty}>
          {(items) =>
            items.map((item) =>
              item.kind === "takeover" ? (
                <TakeoverCard key={item.session.id} session={item.session} since={item.since} />
              ) : (
                <ActionCard key={item.action.id} action={item.action} linked />
              ),
            )
          }
        </Paged>
      </div>
    </>
  );
}

function TakeoverCard({ session, since }: { session: SessionRecord; since: number }) {
  return (
    <article class="item" aria-label="Takeover">
      <header>
        <h3>Takeover</h3>
        <SessionBadge session={session} />
        <When at={since} relative />
      </header>
      <Facts
        look="fields"
        facts={[
          ["Caller", session.userId],
          ["Agent", humanize(session.agent)],
          ["Channel", humanize(session.channel)],
          ["On the line for", lengthOf(session)],
        ]}
      />
      <Note tone="warn" icon="person">
        {session.takeover?.reason}
      </Note>
      <footer>
        <TakeOverButton session={session} />
        <a href={sessionLink(session.id)}>Session</a>
        <a href={taskLink(session.taskId)}>Task</a>
      </footer>
    </article>
  );
}

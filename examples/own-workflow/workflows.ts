import { proxyActivities, sleep } from '@temporalio/workflow';
import { type Outcome, withBudget } from 'imprest/workflow';
import type * as activities from './activities.js';

export * from 'imprest/workflows';

const proxy = proxyActivities<typeof activities>({ startToCloseTimeout: '1 minute' });

export async function welcomeLeads(emails: string[], pauseMs: number): Promise<Outcome<number>> {
  return withBudget({ budget: { spend: 0.1, writes: 10, deadline: '1d' }, maxBudget: { spend: 1 } }, async (budget) => {
    const { enrichLead, sendWelcome } = budget.activities(proxy, {
      enrichLead: { effect: 'read', cost: 0.04 },
      sendWelcome: { effect: 'write' },
    });
    for (const email of emails) {
      const { company } = await enrichLead(email);
      await sendWelcome(email, company);
      await sleep(pauseMs);
    }
    return emails.length;
  });
}

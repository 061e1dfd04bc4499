# frozen_string_literal: true

require 'spec_helper'

describe 'web::shout' do
  it { is_expected.to run.with_params('a').and_return('A') }
  it { is_expected.to run.with_params('a').with_lambda { |text| [text, 1] }.and_return(['A', 1]) }
  it { is_expected.to run.with_params('').and_raise_error(ArgumentError, 'there is nothing to shout') }
  it { is_expected.to run.with_params(1).and_raise_error(ArgumentError, /parameter 'text' expects a String value, got Integer/) }
end

describe 'web::url' do
  it { is_expected.to run.with_params('a').and_return('http://a:80') }
  it { is_expected.to run.with_params.and_raise_error(ArgumentError, /expects between 1 and 2 arguments, got none/) }
end

describe 'web_announce' do
  it 'adds to the catalog' do
    is_expected.to run.with_params('hello')
    expect(catalogue).to contain_notify('hello')
  end
end

# An integer of more than 64 bits ends Bunraku's process. The example after it must get a new one.
describe 'abs', order: :defined do
  it('with a huge integer', :huge) { is_expected.to run.with_params(2**70).and_return(2**70) }
  it('afterwards', :after_huge) { is_expected.to run.with_params(-1).and_return(1) }
end
